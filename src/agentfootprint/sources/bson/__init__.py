"""MongoDB's documents, as a server sends them and as its tools save them."""
