"""OpenCode's conversations, from its database, its older JSON files or an exported session."""

import posixpath
import re
from collections import defaultdict
from typing import Any

from agentfootprint.core.units import plural
from agentfootprint.frameworks.fields import Record, nested
from agentfootprint.frameworks.history.messages import (
    Conversation,
    as_text,
    tool_call,
    tool_result,
    unwrap,
)
from agentfootprint.frameworks.history.reader import Entry, ObjectReader, UnknownRecordError
from agentfootprint.frameworks.history.shapes import content_text
from agentfootprint.frameworks.opencode.transcript import Header, Part, Transcript

_PARTS_WITHOUT_SPEECH = (
    "step-finish",
    "reasoning",
    "snapshot",
    "patch",
    "agent",
    "subtask",
    "retry",
)
_EVENTS_WITHOUT_SPEECH = (
    "session.created",
    "session.updated",
    "session.deleted",
    "session.next.agent.switched",
    "session.next.model.switched",
)
# A tool's whole output, or an object of a snapshot: JSON in these is not OpenCode's.
_USERS_OWN_CONTENT = re.compile(r"(^|/)(tool_[0-9a-f]{12}\w{14}$|objects/([0-9a-f]{2}|pack)/)")
_SWITCHES = ("agent-switched", "model-switched")
# OpenCode puts what these hold into text parts of the same message.
_ATTACHED_AS_TEXT = ("text/plain", "application/x-directory")


class OpenCodeReader(ObjectReader):
    """Joins messages with their parts. The events add the turns that a revert removed."""

    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self._transcripts: dict[tuple[str, str], Transcript] = defaultdict(Transcript)
        """By source and session. The source is "" where each record is a file of its own."""
        self._folders: dict[str, str] = {}
        self._last_event = ("", "", "")

    def read(self, entry: Entry) -> None:
        record = entry.record
        if _USERS_OWN_CONTENT.search(entry.source):
            return
        if "data" in record:
            self._read_row(entry)
        elif "messages" in record:
            transcript = self._transcripts[entry.source, entry.session]
            for message in record["messages"]:
                _add_message(transcript, message["info"])
                for part in message["parts"]:
                    self._add_exported_part(entry, part)
        elif "messageID" in record:
            self._folders.setdefault(entry.session, posixpath.dirname(entry.source))
            _add_part(self._transcripts["", entry.session], record)
        elif "role" in record:
            self._folders[entry.session] = posixpath.dirname(entry.source)
            _add_message(self._transcripts["", entry.session], record)
        # The profile's other layouts describe sessions and projects, and hold no messages.

    def finish(self) -> None:
        for (file, session), transcript in self._transcripts.items():
            source = file or self._folders[session] or "."
            for messages in transcript.stretches():
                self.add(Conversation(self._tool, session, source, messages))
            if orphans := transcript.count_orphans():
                self.warn(source, f"{session} lacks the message of {plural(orphans, 'part')}.")
            if cleared := transcript.count_cleared():
                outputs = plural(cleared, "tool output")
                self.warn(source, f"{session} shows {outputs} that OpenCode later stopped sending.")

    def _add_exported_part(self, entry: Entry, part: Record) -> None:
        try:
            _add_part(self._transcripts[entry.source, entry.session], part)
        except UnknownRecordError as error:
            self.pass_over(entry.source, error)

    def _read_row(self, entry: Entry) -> None:
        row, transcript = entry.record, self._transcripts[entry.source, entry.session]
        if "aggregate_id" in row:
            self._read_event(entry, transcript)
        elif "type" in row:
            if (kind := as_text(row["type"])) not in _SWITCHES:
                raise UnknownRecordError(f"session_message {kind}")
        elif "message_id" in row:
            ids = {"id": as_text(row["id"]), "messageID": as_text(row["message_id"])}
            _add_part(transcript, unwrap(row["data"]) | ids)
        else:
            _add_message(transcript, unwrap(row["data"]) | {"id": as_text(row["id"])})

    def _read_event(self, entry: Entry, transcript: Transcript) -> None:
        """Replay an event. Tables are read in order of name, so `message` and `part` prevail."""
        versioned = as_text(entry.record["type"])
        kind = versioned.removesuffix(".1")
        if kind in _EVENTS_WITHOUT_SPEECH:
            return
        previous, self._last_event = self._last_event, (entry.source, entry.session, kind)
        event = unwrap(entry.record["data"])
        if kind == "message.removed":
            if previous != self._last_event:
                transcript.reverts.append(set())
            transcript.reverts[-1].add(as_text(event["messageID"]))
        elif kind == "message.updated":
            header = _header(event["info"])
            transcript.headers[header.id] = header
        elif kind == "message.part.updated":
            _add_part(transcript, event["part"])
        elif kind == "message.part.removed":
            transcript.parts[event["messageID"]].pop(event["partID"], None)
        else:
            raise UnknownRecordError(f"event {versioned}")


def _add_message(transcript: Transcript, message: Record) -> None:
    header = _header(message)
    transcript.headers[header.id] = header
    transcript.present.add(header.id)


def _add_part(transcript: Transcript, part: Record) -> None:
    transcript.parts[as_text(part["messageID"])][as_text(part["id"])] = _part(part)


def _header(message: Record) -> Header:
    if (role := message["role"]) not in ("user", "assistant"):
        raise UnknownRecordError(f"message {role}")
    error = message.get("error")
    return Header(
        as_text(message["id"]),
        int(message["time"]["created"]),
        role,
        answers=as_text(message.get("parentID")),
        # A user's message has a `summary` too: the changes to files that followed it.
        is_summary=message.get("summary") is True and bool(message.get("finish")) and not error,
        is_dropped=bool(error) and nested(error, "name") != "MessageAbortedError",
    )


def _part(part: Record) -> Part:
    kind = part["type"]
    if kind == "text":
        return Part("" if part.get("ignored") else as_text(part["text"]))
    if kind == "file":
        return Part("" if part["mime"] in _ATTACHED_AS_TEXT else _media(part))
    if kind == "tool":
        return _tool_part(part["callID"], part["tool"], part["state"])
    if kind == "step-start":
        return Part(starts_step=True)
    if kind == "compaction":
        return Part(tail_start=as_text(part.get("tail_start_id")))
    if kind in _PARTS_WITHOUT_SPEECH:
        return Part()
    raise UnknownRecordError(f"part {kind}")


def _tool_part(call_id: object, name: object, state: Record) -> Part:
    output: Any
    if (status := state["status"]) == "completed":
        output = state["output"] + "".join(map(_media, state.get("attachments") or ()))
    elif status == "error":
        so_far = nested(state, "metadata", "output")
        was_interrupted = nested(state, "metadata", "interrupted") and isinstance(so_far, str)
        output = so_far if was_interrupted else state["error"]
    elif status in ("pending", "running"):
        output = ""  # The model is told of the interruption in words that are not stored.
    else:
        raise UnknownRecordError(f"tool status {status}")
    return Part(
        call=tool_call(call_id, name, state.get("input")),
        result=tool_result(call_id, output),
        is_cleared=bool(nested(state, "time", "compacted")),
    )


def _media(file: Record) -> str:
    """An attachment as the text that stands for it. An image's is that of a recorded request."""
    kind = "image_url" if file["mime"].startswith("image/") else "file"
    return content_text([{"type": kind, kind: {"url": file["url"]}}])
