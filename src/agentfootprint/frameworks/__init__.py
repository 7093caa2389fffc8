"""One folder for each framework or tool, holding all that is particular to it."""
