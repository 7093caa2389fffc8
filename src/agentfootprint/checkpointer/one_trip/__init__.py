"""Writing and reading a checkpoint in one round trip to PostgreSQL."""
