"""Sessions in the terminal: their list, a prune's plan, and what a prune or a restore did."""
