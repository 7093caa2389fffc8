"""Serving an adopted database, in which some threads are still in the stock tables."""
