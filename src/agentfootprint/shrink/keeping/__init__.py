"""What a prune removes, kept in an archive. See docs/reference/archive-format.md."""
