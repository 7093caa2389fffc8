"""A task: the files, the questions, and what a right answer and a right file are."""

import json
from pathlib import Path
from typing import Any

import msgspec

from agentfootprint.frameworks.framework import SessionStep
from agentfootprint.model.answer_key import AnswerKey, KnownQuestion, Script

DEFAULT_SESSION = "conversation"


class Question(msgspec.Struct, frozen=True, omit_defaults=True):
    """An entry of the paper's `questions.json`."""

    qid: int | str
    question: str
    answer: str
    answer2: str | None = None
    artifact: str | None = None
    """The file to deliver, relative to the workspace."""
    session_step: SessionStep | None = None
    """What a coding agent does to its session before it is asked."""

    @property
    def expected(self) -> tuple[str, ...]:
        """The texts that a right answer contains."""
        return (self.answer, self.answer2) if self.answer2 else (self.answer,)


class Invocation(msgspec.Struct, frozen=True):
    """The questions put to one process, and the conversation that they belong to."""

    session: str
    questions: tuple[Question, ...]


class Task(msgspec.Struct, frozen=True):
    """A corpus of files, and the questions that an agent is asked about it.

    It holds the files' contents, so that a worker needs no disk in common with whoever made it.
    """

    suite: str
    name: str
    corpus: dict[str, bytes]
    questions: tuple[Question, ...]
    case: str | None = None
    """Tells apart the forms of one task, which are not averaged together."""
    horizon: int | None = None
    deliveries: dict[str, str] = {}
    """The whole right text of each artifact, where it is known."""
    scripts: dict[int | str, Script] = {}
    """By qid, where the question's text does not say enough."""
    sessions: tuple[str, ...] = ()
    """If given, each question goes to a new process, in the conversation named here."""
    observed_bytes: int | None = None
    """Set for a fixed trace: the bytes that the tools return in one conversation."""
    extras: dict[int | str, dict[str, Any]] = {}
    """By qid, the fields of a user's `questions.json` that only their adapter knows."""

    @property
    def writes(self) -> bool:
        """Whether the agent must deliver a file."""
        return any(entry.artifact for entry in self.questions)

    @property
    def session_steps(self) -> set[SessionStep]:
        """What an agent must be able to do to its session."""
        return {entry.session_step for entry in self.questions if entry.session_step}

    @property
    def shares_store(self) -> bool:
        """Whether it repeats a fixed trace on one store, to show what each repeat adds."""
        return bool(self.sessions and self.observed_bytes)

    @property
    def invocations(self) -> list[Invocation]:
        """The questions, divided among the processes that are asked them."""
        if not self.sessions:
            return [Invocation(DEFAULT_SESSION, self.questions)]
        pairs = zip(self.sessions, self.questions, strict=True)
        return [Invocation(session, (question,)) for session, question in pairs]

    def answer_key(
        self, workspace: Path | None = None, summary_requests: tuple[str, ...] = ()
    ) -> AnswerKey:
        """What the scripted model needs to play its part in this task."""
        known = tuple(
            KnownQuestion(
                text=question.question,
                answers=question.expected,
                script=self.scripts.get(question.qid),
                artifact=question.artifact,
                artifact_text=self.deliveries.get(question.artifact or ""),
            )
            for question in self.questions
        )
        return AnswerKey(
            known,
            tuple(self.corpus),
            contents=self.corpus,
            workspace=str(workspace) if workspace else None,
            summary_requests=summary_requests,
        )

    def write(self, folder: Path) -> None:
        (folder / "corpus").mkdir(parents=True)
        for name, content in self.corpus.items():
            path = folder / "corpus" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self.write_questions(folder)

    def write_questions(self, folder: Path) -> None:
        entries = [msgspec.to_builtins(q) | self.extras.get(q.qid, {}) for q in self.questions]
        # ASCII, so that an adapter reads it whatever encoding it assumes.
        (folder / "questions.json").write_text(json.dumps(entries, indent=2), encoding="ascii")
