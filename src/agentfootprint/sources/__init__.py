"""Storage to located values."""
