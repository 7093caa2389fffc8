"""MongoDB, as a `Server`."""
