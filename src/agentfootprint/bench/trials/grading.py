"""Whether each answer is right, and each delivered file, line by line."""

import json
from collections.abc import Mapping, Sequence
from glob import escape
from itertools import zip_longest
from pathlib import Path

from agentfootprint.bench.results import TrialFailedError
from agentfootprint.bench.sandbox.process import Sandbox
from agentfootprint.bench.tasks.task import Question, Task


def find_artifacts(task: Task, sandbox: Sandbox) -> dict[str, Path]:
    """The delivered files. Some frameworks' tools work in a folder of their own, under home."""
    found = {}
    for name in {entry.artifact for entry in task.questions if entry.artifact}:
        for path in (sandbox.workspace / name, *sorted(sandbox.root.rglob(escape(name)))):
            regular = path.is_file() and not path.is_symlink()
            if regular and path.read_bytes() != task.corpus.get(name):
                found[name] = path
                break
    return found


def find_mistakes(
    task: Task, answers: Mapping[str, str], artifacts: Mapping[str, Path]
) -> dict[str, str]:
    """Why each wrong question is wrong, by qid."""
    mistakes = {}
    for entry in task.questions:
        qid = str(entry.qid)
        if mistake := _find_mistake(task, entry, answers.get(qid, ""), artifacts):
            mistakes[qid] = mistake
    return mistakes


def check_compacted(requests: Path, summary_requests: Sequence[str]) -> None:
    """Fail the trial unless the agent asked the model for a summary, as it does to compact."""
    spellings = [json.dumps(words)[1:-1] for words in summary_requests]
    with requests.open("rb") as lines:
        respelt = (json.dumps(json.loads(line)) for line in lines)
        if not any(words in request for request in respelt for words in spellings):
            cause = "It was told to compact its session, and never asked the model for a summary."
            raise TrialFailedError("answers", cause)


def _find_mistake(
    task: Task, entry: Question, answer: str, artifacts: Mapping[str, Path]
) -> str | None:
    for text in entry.expected:
        if text not in answer:
            return f"The answer does not contain {text!r}."
    if not entry.artifact:
        return None
    if entry.artifact not in artifacts:
        return f"{entry.artifact} was not written."
    delivered = artifacts[entry.artifact].read_bytes().decode("utf-8-sig", errors="replace")
    lines = _comparable_lines(delivered)
    if entry.artifact not in task.deliveries:
        return None if lines else f"{entry.artifact} is empty."
    pairs = zip_longest(lines, _comparable_lines(task.deliveries[entry.artifact]))
    for number, (line, right) in enumerate(pairs, start=1):
        if line != right:
            wanted = "not be there" if right is None else f"be {right!r}"
            return f"Line {number} of {entry.artifact} should {wanted}."
    return None


def _comparable_lines(text: str) -> list[str]:
    """The lines of a text, without their line ends and trailing space, which are no mistake."""
    return [line.rstrip() for line in text.rstrip().splitlines()]
