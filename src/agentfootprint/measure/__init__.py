"""Values to numbers."""
