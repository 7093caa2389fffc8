"""One message of a Gemini CLI chat, and the turns that a list of them is sent as."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.history.messages import Message
from agentfootprint.frameworks.history.reader import UnknownRecordError
from agentfootprint.frameworks.history.shapes import parse_message

_ROLES = {"user": "user", "gemini": "model"}
_NOTICES = ("info", "warning", "error")
_CALL_KEYS = ("id", "name", "args", "result")


@dataclass(frozen=True)
class StoredMessage:
    """What the model sees of a message. Making one checks it, so a bad one is refused at once."""

    role: str | None
    """As the Gemini API has it, or None for a notice that only the user sees."""
    parts: list[Record]
    calls: list[Record]
    """A reply's tool calls, each with its result once there is one."""

    def __post_init__(self) -> None:
        _ = self.said, self.results

    @classmethod
    def from_record(cls, record: Record) -> "StoredMessage":
        kind, parts = record.get("type"), _as_parts(record.get("content"))
        if kind in _NOTICES:
            # Audio and video that a tool has read are filed as a notice, and sent as the user's.
            role = "user" if any("inlineData" in part for part in parts) else None
        elif kind in _ROLES:
            role = _ROLES[kind]
        else:
            raise UnknownRecordError(f"message of type {kind}")
        calls = [
            {key: call.get(key) for key in _CALL_KEYS} for call in record.get("toolCalls") or ()
        ]
        return cls(role, parts, calls)

    def updated(self, update: Record) -> "StoredMessage":
        """The message after one of a `$patch`'s updates."""
        results = {
            new["id"]: new["result"] for new in update.get("toolCalls", ()) if "result" in new
        }
        calls = [{**call, "result": results.get(call["id"], call["result"])} for call in self.calls]
        parts = _as_parts(update["content"]) if "content" in update else self.parts
        return replace(self, parts=parts, calls=calls)

    @cached_property
    def said(self) -> list[Message]:
        """The message itself. A reply's calls are among its parts only after a resume."""
        parts = self.parts
        if not any("functionCall" in part for part in parts):
            parts = [*parts, *({"functionCall": call} for call in self.calls)]
        return as_sent(self.role, parts) if self.role else []

    @cached_property
    def results(self) -> list[Message]:
        """What a reply's calls returned. Older releases keep it nowhere else."""
        return [result for call in self.calls for result in as_sent("user", _result_parts(call))]


def turns_of(messages: Iterable[StoredMessage]) -> list[Message]:
    """The conversation that these messages make."""
    turns: list[Message] = []
    results: list[Message] = []
    for stored in messages:
        if stored.said:
            answered = {message.tool_call_id for message in stored.said if message.role == "tool"}
            turns += [*_results_not_in(answered, results), *stored.said]
            results = stored.results
    return list(_joined(turns + _results_not_in(set(), results)))


def as_sent(role: str, parts: list[Record]) -> list[Message]:
    """One content's messages, without thoughts, and with the ids that the model gave its calls."""
    sent = [_without_prefix(part) for part in parts if not part.get("thought")]
    return parse_message({"role": role, "parts": sent}) if sent else []


def _without_prefix(part: Record) -> Record:
    """Gemini CLI stores a call's id behind the tool's name, and takes that off to send it."""
    for key in ("functionCall", "functionResponse"):
        if (use := part.get(key)) and use.get("id"):
            return {key: {**use, "id": use["id"].removeprefix(f"{use['name']}__")}}
    return part


def _as_parts(content: Any) -> list[Record]:
    """Content is a text, a part, or a list of either."""
    members = content if isinstance(content, list) else [content]
    return [{"text": member} if isinstance(member, str) else member for member in members if member]


def _result_parts(call: Record) -> list[Record]:
    if isinstance(call["result"], str):
        response = {"id": call["id"], "name": call["name"], "response": {"output": call["result"]}}
        return [{"functionResponse": response}]
    return _as_parts(call["result"])


def _results_not_in(answered: set[str | None], results: list[Message]) -> list[Message]:
    """The results that the next message does not repeat, each once.

    After a resume, every call of a reply holds the results of them all.
    """
    missing = (result for result in results if result.tool_call_id not in answered)
    once = {result.tool_call_id or result.content: result for result in missing}
    # What came beside the results, such as an image, is in the next message if any of them is.
    return [result for result in once.values() if result.role == "tool" or not answered]


def _joined(turns: list[Message]) -> Iterator[Message]:
    """Neighbours with one speaker are sent as one message."""
    for role, group in groupby(turns, lambda turn: turn.role):
        run = list(group)
        if role == "tool" or len(run) == 1:
            yield from run
        else:
            calls = tuple(call for turn in run for call in turn.tool_calls)
            yield Message(role, "".join(turn.content for turn in run), calls)
