"""Replacing the API keys and tokens in a store, so that its sessions still resume."""
