"""A store over time: its saved scans, what began to grow, and when it reaches a size."""
