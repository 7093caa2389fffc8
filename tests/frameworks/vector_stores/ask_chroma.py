"""Prints the real Chroma's answers to some queries, a line for each: `ask_chroma.py STORE...`."""

import json
import sys

import chromadb
import numpy as np

queries = np.random.default_rng(1).normal(size=(20, 256))

for store in sys.argv[1:]:
    client = chromadb.PersistentClient(store, chromadb.Settings(anonymized_telemetry=False))
    answers = {}
    for listed in client.list_collections():
        collection = client.get_collection(listed.name, embedding_function=None)
        nearest = collection.query(queries, n_results=5)
        matching = collection.get(where_document={"$contains": "note-10"}, include=["embeddings"])
        answers[listed.name] = {
            "count": collection.count(),
            "nearest": [nearest[part] for part in ("ids", "documents", "distances")],
            "matching": [matching["ids"], matching["embeddings"].tolist()],
        }
    print(json.dumps(answers))
