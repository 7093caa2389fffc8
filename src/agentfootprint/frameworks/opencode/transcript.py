"""One OpenCode session's messages and parts, and what they amounted to for the model."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from agentfootprint.frameworks.history.messages import Message, ToolCall


class Part(Struct, frozen=True):
    """What one stored part adds to the model's input. Many add nothing."""

    text: str = ""
    call: ToolCall | None = None
    result: Message | None = None
    starts_step: bool = False
    is_cleared: bool = False
    """Whether OpenCode has stopped sending this tool's output, to save context."""
    tail_start: str | None = None
    """For a compaction: the first of the earlier messages that are still sent after it."""


class Header(Struct, frozen=True):
    """A stored message without its parts."""

    id: str
    created: int
    role: str
    answers: str | None = None
    """The id of the user's message to which this is a reply."""
    is_summary: bool = False
    """Whether it is the summary of a compaction that succeeded."""
    is_dropped: bool = False
    """Whether it failed, and so is never sent again."""


class Transcript:
    """Gathers a session's messages and parts in any order. A later copy replaces an earlier one."""

    def __init__(self) -> None:
        self.headers: dict[str, Header] = {}
        self.parts: dict[str, dict[str, Part]] = defaultdict(dict)
        """By the message's id, and then by their own."""
        self.present: set[str] = set()
        """The messages that the session still has. The others are known only from its events."""
        self.reverts: list[set[str]] = []
        """The messages that each revert removed, oldest first."""

    def stretches(self) -> Iterator[list[Message]]:
        """The conversation between one compaction and the next, then each that was undone."""
        ordered = sorted(self.headers.values(), key=lambda header: (header.created, header.id))
        current = [header for header in ordered if header.id in self.present]
        stretches = list(self._split_at_compactions(current))
        existed = set(self.present)
        for removed in reversed(self.reverts):
            existed |= removed
            then = [header for header in ordered if header.id in existed]
            while then and then[-1].id not in removed:  # These came after the revert.
                then.pop()
            stretches += (
                stretch
                for stretch in self._split_at_compactions(then)
                if any(header.id in removed for header in stretch)
            )
        sent = {header.id: self._as_sent(header) for header in ordered}
        for stretch in stretches:
            yield [message for header in stretch for message in sent[header.id]]

    def count_orphans(self) -> int:
        """How many parts belong to a message that is missing."""
        return sum(len(parts) for owner, parts in self.parts.items() if owner not in self.headers)

    def count_cleared(self) -> int:
        """How many tools' outputs are kept but no longer sent."""
        return sum(part.is_cleared for parts in self.parts.values() for part in parts.values())

    def _split_at_compactions(self, headers: list[Header]) -> Iterator[list[Header]]:
        """After a compaction the model is sent the summary, then the tail, then what is new."""
        position = {header.id: at for at, header in enumerate(headers)}
        stretch: list[Header] = []
        for at, header in enumerate(headers):
            if not header.is_summary:
                stretch.append(header)
                continue
            yield stretch
            request = header.answers or ""
            end = position.get(request, at)
            tails = (part.tail_start for part in self.parts[request].values() if part.tail_start)
            stretch = [header, *headers[position.get(next(tails, ""), end) : end]]
        yield stretch

    def _as_sent(self, header: Header) -> list[Message]:
        """A message's steps, each followed by its tools' results."""
        if header.is_dropped:
            return []
        steps: list[list[Part]] = [[]]
        for _, part in sorted(self.parts[header.id].items()):
            if part.starts_step:
                steps.append([])
            steps[-1].append(part)
        messages = []
        for step in steps:
            text = "".join(part.text for part in step)
            calls = tuple(part.call for part in step if part.call)
            if text or calls:
                messages.append(Message(header.role, text, calls))
            messages += (part.result for part in step if part.result)
        return messages
