"""Reconstructability: do the retained bytes give back what the model was sent?"""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.history.messages import Conversation, Message
from agentfootprint.frameworks.history.shapes import parse_message
from agentfootprint.measure.footprint import Reconstructability
from agentfootprint.measure.history import gather
from agentfootprint.measure.settings import Settings
from agentfootprint.sources.files import file_kind, units
from agentfootprint.sources.postgres.address import Address
from agentfootprint.sources.records import Limits
from agentfootprint.sources.tree import File

_SAMPLED_FILES = 12
_LARGEST_SAMPLED_DOCUMENT = 32 << 20


def assess(
    files: list[File], servers: list[Address], requests: Path | None, settings: Settings
) -> Reconstructability:
    """Verified where requests were recorded, and otherwise estimated from a sample."""
    kept = [file for file in files if file.size]
    if requests is not None and not settings.quick:
        conversations = gather(kept, servers, settings.limits).conversations
        verdict = _verify(conversations, requests, keeps_bytes=bool(kept or servers))
        if verdict.calls:
            return verdict
    if not (kept or servers):
        return Reconstructability(0)
    if settings.quick:
        return Reconstructability()
    largest = heapq.nlargest(_SAMPLED_FILES, units(kept), key=lambda unit: unit.size)
    cheap = [unit for unit in largest if _is_cheap(unit.file, settings.limits)]
    chosen = {file.address for unit in cheap for file in (unit.file, *unit.sidecars)}
    sample = [file for file in kept if file.address in chosen]
    conversations = gather(sample, servers, settings.limits, batches=1).conversations
    if not conversations:
        return Reconstructability(1 if len(cheap) == len(largest) else None)
    return Reconstructability(3 if all(map(_looks_whole, conversations)) else 2)


def _is_cheap(file: File, limits: Limits) -> bool:
    try:
        small = file.size <= _LARGEST_SAMPLED_DOCUMENT
        return small or file_kind(file, limits) not in ("document", "record")
    except OSError:
        return False


def _looks_whole(conversation: Conversation) -> bool:
    """Every result follows its call, and every call before the last reply has its result."""
    waiting: set[str | None] = set()
    for message in conversation.turns:
        if message.role == "tool":
            if message.tool_call_id and message.tool_call_id not in waiting:
                return False
            waiting.discard(message.tool_call_id)
        elif message.role == "assistant":
            if any(waiting):
                return False
            waiting = {call.id for call in message.tool_calls}
    return conversation.whole


class _Index:
    """Messages as numbers, and where each stands in the stored conversations."""

    def __init__(self, conversations: list[Conversation]) -> None:
        self._numbers: dict[object, int] = {}
        self._places: dict[int, list[tuple[list[int], int]]] = defaultdict(list)
        self.prompts = {m.content for c in conversations for m in c.messages if m.role == "system"}
        for conversation in conversations:
            keys = map(_key, conversation.turns)
            run = [self._numbers.setdefault(key, len(self._numbers)) for key in keys]
            for at, number in enumerate(run):
                self._places[number].append((run, at))

    def longest_run(self, messages: list[Message]) -> int:
        """How many of these, from the first, are stored one after another."""
        wanted = [self._numbers.get(_key(message), -1) for message in messages]
        longest = 0
        for run, at in self._places.get(wanted[0], []) if wanted else []:
            stored = run[at : at + len(wanted)]
            if stored == wanted:
                return len(wanted)
            differing = (n for n, number in enumerate(stored) if number != wanted[n])
            longest = max(longest, next(differing, len(stored)))
        return longest


def _key(message: Message) -> object:
    calls = [(call.id, call.name, call.arguments) for call in message.tool_calls]
    spelled = json.dumps(calls, sort_keys=True) if calls else ""
    return message.role, message.content, message.tool_call_id, spelled


def _verify(
    conversations: list[Conversation], requests: Path, *, keeps_bytes: bool
) -> Reconstructability:
    index = _Index(conversations)
    calls = exact = with_system = 0
    mismatch = None
    for calls, messages in enumerate(_recorded(requests), 1):
        turns = [message for message in messages if message.role != "system"]
        found = index.longest_run(turns)
        if found == len(turns):
            exact += 1
            with_system += all(m.content in index.prompts for m in messages if m.role == "system")
        elif mismatch is None:
            what = f"message {found + 1} of {len(turns)} ({turns[found].role})"
            mismatch = f"call {calls}: {what} is missing, altered or out of place"
    score = 0 if not keeps_bytes else 1 if not conversations else 3 if exact == calls else 2
    return Reconstructability(score, True, calls, exact, with_system, mismatch)


def _recorded(requests: Path) -> Iterator[list[Message]]:
    with requests.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield [m for item in json.loads(line)["messages"] for m in parse_message(item)]
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                cause = f"line {number} is not a chat request ({type(error).__name__}: {error})"
                raise UsageError(f"Cannot verify against {requests}: {cause}.") from None
