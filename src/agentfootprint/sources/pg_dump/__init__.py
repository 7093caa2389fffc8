"""The rows in a file that pg_dump wrote, read without a server. No statement in it is run."""
