"""A store's sessions, each with all that belongs to it."""
