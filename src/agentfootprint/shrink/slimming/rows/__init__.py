"""Slimming databases: deleting rows, rewriting cells, and giving free space back."""
