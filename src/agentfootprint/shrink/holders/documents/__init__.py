"""Sessions' documents in MongoDB."""
