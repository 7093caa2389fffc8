"""Results to words."""
