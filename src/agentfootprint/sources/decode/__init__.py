"""Undoing layers of encoding, by content and never by name."""
