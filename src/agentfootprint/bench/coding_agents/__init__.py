"""What a coding agent needs beyond a framework: npm, a place apart, and its caches left out."""
