"""Reconstructability: do the retained bytes give back what the model was sent?"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sized
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.history.messages import Conversation, Message
from agentfootprint.frameworks.history.shapes import parse_message
from agentfootprint.measure.conversations.estimate import estimate_reconstructability, files_of
from agentfootprint.measure.conversations.incomplete_requests import first_incomplete
from agentfootprint.measure.conversations.instructions import Instructions, strike_out_stored
from agentfootprint.measure.conversations.last_reply import load_last_reply
from agentfootprint.measure.conversations.rebuild import gather_conversations
from agentfootprint.measure.footprint import Reconstructability
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.servers.server import Server


def assess(
    files: list[File],
    servers: list[Server],
    requests: Path | None,
    settings: ScanSettings,
    unreadable: frozenset[str] = frozenset(),
) -> Reconstructability:
    """A store's reconstructability: verified where requests were recorded, or else estimated.

    `unreadable` names the files that were tried already, so that no lock is waited for twice.
    """
    kept = [file for file in files if file.size]
    readable = [stored for stored in with_sidecars(kept) if stored.name not in unreadable]
    if requests is not None and not settings.quick and not first_incomplete(requests):
        conversations = gather_conversations(
            files_of(readable), servers, settings.limits
        ).conversations
        index, sent = _MessageIndex(conversations), Instructions()
        verified = _verify(index, requests, sent, keeps_bytes=bool(kept or servers))
        if verified.calls:
            sought = Instructions(sent.prompts - index.prompts, list(sent.tools))
            searched_all = strike_out_stored(sought, [*readable, *servers], settings.limits)
            if_not_found = False if searched_all and not unreadable else None
            return replace(
                verified,
                system_prompts_kept=_all_kept(sent.prompts, sought.prompts, if_not_found),
                tool_schemas_kept=_all_kept(sent.tools, sought.tools, if_not_found),
            )
    if not (kept or servers):
        return Reconstructability(0)
    if settings.quick or not (readable or servers):
        return Reconstructability()
    return estimate_reconstructability(readable, servers, settings)


def _all_kept(sent: Sized, not_found: Sized, if_not_found: bool | None) -> bool | None:
    if not len(sent):
        return None
    return if_not_found if len(not_found) else True


def require_calls(requests: Path) -> None:
    """Refuse a recording that could verify nothing, before any long work begins."""
    if not requests.is_file():
        cause = "it is not a regular file" if requests.exists() else "it does not exist"
        raise UsageError(f"Cannot verify against {requests}: {cause}.")
    if why := first_incomplete(requests):
        raise UsageError(f"Cannot verify against {requests}: {why}.")
    if next(_recorded_requests(requests), None) is None:
        raise UsageError(f"Cannot verify against {requests}: it holds no requests.")


class _MessageIndex:
    """The stored conversations, indexed for finding a sequence of messages in them.

    Each distinct message gets a number, so that sequences are quick to compare.
    """

    def __init__(self, conversations: list[Conversation]) -> None:
        self.is_empty = not conversations
        self._numbers: dict[object, int] = {}
        self._places: dict[int, list[tuple[list[int], int]]] = defaultdict(list)
        self.prompts = {
            message.content
            for conversation in conversations
            for message in conversation.messages
            if message.role == "system"
        }
        for conversation in conversations:
            keys = map(_message_identity, conversation.turns)
            run = [self._numbers.setdefault(key, len(self._numbers)) for key in keys]
            for at, number in enumerate(run):
                self._places[number].append((run, at))

    def longest_run(self, messages: list[Message]) -> int:
        """How many of these, from the first, are stored one after another."""
        wanted = [self._numbers.get(_message_identity(message), -1) for message in messages]
        longest = 0
        for run, at in self._places.get(wanted[0], []) if wanted else []:
            stored = run[at : at + len(wanted)]
            if stored == wanted:
                return len(wanted)
            differing = (n for n, number in enumerate(stored) if number != wanted[n])
            longest = max(longest, next(differing, len(stored)))
        return longest


def _message_identity(message: Message) -> Hashable:
    """What two messages must share to count as the same."""
    calls = [(call.id, call.name, call.arguments) for call in message.tool_calls]
    calls_as_json = json.dumps(calls, sort_keys=True) if calls else ""
    return message.role, message.content, message.tool_call_id, calls_as_json


def _verify(
    index: _MessageIndex, requests: Path, sent: Instructions, *, keeps_bytes: bool
) -> Reconstructability:
    """Score the conversations by how many of the recorded requests they hold exactly.

    The requests' system prompts and tools are added to `sent`.
    """
    earlier_replies: set[Hashable] = set()
    calls = exact = with_system = 0
    mismatch = None
    for calls, (request, messages) in enumerate(_recorded_requests(requests), 1):
        sent.prompts.update(m.content for m in messages if m.role == "system" and m.content)
        sent.add_tools_of(request)
        earlier_replies.update(_message_identity(m) for m in messages if m.role == "assistant")
        turns = [message for message in messages if message.role != "system"]
        found = index.longest_run(turns)
        if found == len(turns):
            exact += 1
            with_system += all(m.content in index.prompts for m in messages if m.role == "system")
        elif mismatch is None:
            what = f"message {found + 1} of {len(turns)} ({turns[found].role})"
            mismatch = f"call {calls}: {what} is missing, altered or out of place"
    if not keeps_bytes:
        score = 0
    elif index.is_empty:
        score = 1
    else:
        score = 3 if exact == calls else 2
    reply_kept = None
    if calls and (reply := load_last_reply(requests, request)):
        # A reply that was given before too is known only by the message that it follows.
        ending = [*turns[-1:], reply] if _message_identity(reply) in earlier_replies else [reply]
        reply_kept = index.longest_run(ending) == len(ending)
    return Reconstructability(
        score, True, calls, exact, with_system, mismatch, last_reply_kept=reply_kept
    )


def _recorded_requests(requests: Path) -> Iterator[tuple[dict[str, Any], list[Message]]]:
    """Each request in a JSON Lines file, with its messages."""
    with requests.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    request = json.loads(line)
                    yield request, _messages_of_request(request)
            except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
                cause = f"line {number} is not a chat request ({type(error).__name__}: {error})"
                form = 'Each line must be a JSON object with "messages", in UTF-8'
                raise UsageError(f"Cannot verify against {requests}: {cause}. {form}.") from None


def _messages_of_request(request: Any) -> list[Message]:
    messages = [message for item in request["messages"] for message in parse_message(item)]
    if not messages:  # Any store would hold all of them.
        raise ValueError("it has no messages")
    return messages
