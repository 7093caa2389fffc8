"""File-QA: five questions on ten large files, three of them about the same file."""

from itertools import product
from random import Random

from agentfootprint.bench.suites.prose import make_codes, make_document
from agentfootprint.bench.task import Question, Task

NAME = "file-qa"

_FILE_BYTES = 60 * 1024
_SHIPS = ("auk", "crane", "dunlin", "egret", "fulmar", "grebe", "heron", "ibis", "petrel", "tern")
_LABELS = ("berth permit", "customs seal", "hull number")


def make_task(name: str, random: Random) -> Task:
    keys = list(product(_SHIPS, _LABELS))
    codes = dict(zip(keys, make_codes(random, len(keys)), strict=True))
    corpus = {
        f"voyage_{ship}.txt": make_document(
            random,
            f"Voyage of the {ship}",
            _FILE_BYTES,
            [f"The {label} of the {ship} is {codes[ship, label]}." for label in _LABELS],
        )
        for ship in _SHIPS
    }

    a, b, c = random.sample(_SHIPS, 3)
    unasked = {ship: random.sample(_LABELS, len(_LABELS)) for ship in (a, b, c)}
    questions = []
    for qid, ship in enumerate((a, b, a, c, a)):
        label = unasked[ship].pop()
        text = (
            f"What is the {label} of the {ship}? Read voyage_{ship}.txt from the workspace now,"
            " even if you have read it before, and reply with nothing but the code."
        )
        questions.append(Question(qid, text, codes[ship, label]))
    return Task(NAME, name, corpus, tuple(questions))
