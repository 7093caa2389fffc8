"""Erasing sessions from an archive, by rewriting the snapshots that hold them."""
