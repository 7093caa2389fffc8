"""A task, its folder in the paper's format, and the grading of its answers."""

from collections.abc import Mapping
from pathlib import Path

import msgspec


class Question(msgspec.Struct, frozen=True):
    qid: int
    question: str
    answer: str


class Task(msgspec.Struct, frozen=True):
    """Held whole, so that a worker needs no disk in common with whoever made it."""

    suite: str
    name: str
    corpus: dict[str, bytes]
    questions: tuple[Question, ...]

    def write(self, folder: Path) -> None:
        (folder / "corpus").mkdir(parents=True)
        for name, content in self.corpus.items():
            (folder / "corpus" / name).write_bytes(content)
        questions = msgspec.json.format(msgspec.json.encode(self.questions))
        (folder / "questions.json").write_bytes(questions)

    def count_correct(self, answers: Mapping[str, str]) -> int:
        """As in the paper, an answer is right when it contains the expected text."""
        return sum(entry.answer in answers.get(str(entry.qid), "") for entry in self.questions)
