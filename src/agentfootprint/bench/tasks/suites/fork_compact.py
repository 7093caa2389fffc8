"""Fork and compact: a conversation is resumed, forked, compacted and continued."""

from random import Random

from agentfootprint.bench.tasks.suites.voyages import LABELS, file_name, make_voyages
from agentfootprint.bench.tasks.task import Question, Task
from agentfootprint.frameworks.framework import SessionStep
from agentfootprint.model.answer_key import Script

NAME = "fork-compact"


def make_task(name: str, random: Random, file_bytes: int = 60 * 1024) -> Task:
    ships, corpus, codes = make_voyages(random, 3, file_bytes)
    a, b, c = random.sample(ships, 3)
    first, second, _ = random.sample(LABELS, len(LABELS))
    questions: list[Question] = []
    scripts: dict[int | str, Script] = {}

    def read(ship: str, label: str, step: SessionStep | None = None) -> None:
        text = (
            f"What is the {label} of the {ship}? Read {file_name(ship)} from the workspace now,"
            " even if you have read it before, and reply with nothing but the code."
        )
        questions.append(Question(len(questions), text, codes[ship, label], session_step=step))

    def recall(ship: str, label: str, step: SessionStep | None = None) -> None:
        text = (
            f"What did you say is the {label} of the {ship}? Use no tool, and reply with nothing"
            " but the code."
        )
        scripts[len(questions)] = Script(evidence=(codes[ship, label],), recalls=True)
        questions.append(Question(len(questions), text, codes[ship, label], session_step=step))

    read(a, first)
    read(b, first)
    recall(a, first, "fork")  # The fork must have its parent's part,
    read(c, first)
    recall(b, first, "compact")  # and the summary must have reached the model.
    read(a, second)
    return Task(NAME, name, corpus, tuple(questions), scripts=scripts)
