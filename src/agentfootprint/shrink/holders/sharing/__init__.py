"""Holders of sessions that share rows with each other."""
