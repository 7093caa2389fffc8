"""All that the scripted model knows of a task: its questions, their answers, and its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec


class Script(msgspec.Struct, frozen=True, kw_only=True):
    """How the scripted model goes about a question.

    The fields' names and order are part of a trial's recipe, so saved results depend on them.
    """

    evidence: tuple[str, ...]
    """What it must have been shown before it answers."""
    reads: tuple[str, ...] = ()
    """The files that it reads, in order. A file that is named twice is read twice."""
    batched: bool = False
    """Whether it asks for all of them in one reply."""
    recalls: bool = False
    """Whether evidence from before the question counts."""
    searches: bool = False
    """Whether it lists the files, and reads on until it has the evidence."""


@dataclass(frozen=True, kw_only=True)
class KnownQuestion:
    """A question that the scripted model can answer."""

    text: str
    answers: tuple[str, ...]
    """A right reply contains all of these."""
    script: Script | None = None
    """Without one, the model works out a script from the question's text."""
    artifact: str | None = None
    """The file to deliver before answering."""
    artifact_text: str | None = None
    """What that file should hold. Without it, the model writes the answers there."""


@dataclass(frozen=True)
class AnswerKey:
    """The questions of one task, and the names of the files that they are about."""

    questions: tuple[KnownQuestion, ...]
    file_names: tuple[str, ...]
    contents: Mapping[str, bytes] = field(default_factory=dict)
    """Each file's bytes, by which the model can tell that an agent showed it only a part."""
    workspace: str | None = None
    """The files' folder as the agent sees it, for tools that want absolute paths."""
    summary_requests: tuple[str, ...] = ()
    """A few words from each request by which the agent asks for a summary, to compact with."""
