"""What a coding agent needs beyond a framework: installing by npm, and a place apart."""
