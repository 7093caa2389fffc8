"""The places that hold sessions' parts. Each kind is one file, and one line in `kinds`."""
