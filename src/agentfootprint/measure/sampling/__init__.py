"""Estimating a footprint from a sample. docs/reference/sampling.md gives the method."""
