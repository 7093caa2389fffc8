"""PostgreSQL databases, by URL."""
