"""Removing sessions or credentials for good, and showing that they are gone."""
