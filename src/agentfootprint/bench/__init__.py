"""The benchmark: real frameworks, run in sandboxes and measured."""
