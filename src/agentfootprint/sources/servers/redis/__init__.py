"""Redis and Valkey. Keys of one pattern and type are read as a table."""
