"""SQLite databases, read without leaving a trace."""
