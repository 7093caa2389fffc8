"""The kinds of rule that delete files, or rewrite their lines."""
