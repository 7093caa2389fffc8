"""Reading the compact checkpoint store. docs/checkpointer-format.md defines it."""
