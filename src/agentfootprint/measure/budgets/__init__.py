"""Limits on a footprint, and a verdict for each."""
