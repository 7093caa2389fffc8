"""Searching stores for text, through every encoding that a scan undoes."""
