"""Sessions' rows: what the SQLite and PostgreSQL holders share, and where the two differ."""
