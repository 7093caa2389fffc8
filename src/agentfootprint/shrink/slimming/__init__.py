"""Removing what a tool never reads back, so that its store is smaller and every session stays."""
