"""Prints the real LanceDB's answers to some queries, a line for each: `ask_lancedb.py STORE...`."""

import json
import sys

import lancedb
import numpy as np

queries = np.random.default_rng(1).normal(size=(3, 128))


def ask(table):
    def rows(search):
        return search.limit(10).to_list()

    answers = {
        "count": table.count_rows(),
        "nearest": [rows(table.search(query)) for query in queries],
        "filtered": rows(table.search().where("id > 995")),
    }
    if any(index.columns == ["text"] for index in table.list_indices()):
        word = answers["filtered"][0]["text"].split()[0]
        answers["matching"] = rows(table.search(word, query_type="fts"))
    return answers


for store in sys.argv[1:]:
    table = lancedb.connect(store).open_table("notes")
    answers = {"latest": ask(table)}
    versions = [each["version"] for each in table.list_versions()]
    for tag in table.tags.list():
        table.checkout(tag)
        answers[tag] = ask(table)
    print(json.dumps({"versions": versions, "answers": answers}))
