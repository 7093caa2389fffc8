"""Claude Code's transcripts: a conversation for each branch, sub-agent and compacted stretch."""

from collections import defaultdict

from agentfootprint.core.units import plural
from agentfootprint.frameworks.claude_code.files import may_be_transcript
from agentfootprint.frameworks.claude_code.records import (
    BOOKKEEPING,
    NOTICES,
    PROMPT_HISTORY,
    SIDE_CALLS_AGENT,
)
from agentfootprint.frameworks.claude_code.transcript import Row, Transcript
from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.history.messages import Conversation, as_text, message
from agentfootprint.frameworks.history.reader import Entry, ObjectReader, UnknownRecordError
from agentfootprint.frameworks.history.shapes import content_text, parse_message


class ClaudeCodeReader(ObjectReader):
    """Gathers each agent's records into a `Transcript`, which is read when all have come."""

    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self._transcripts: dict[tuple[str, str], Transcript] = defaultdict(Transcript)
        """By source, and by session with any sub-agent after a slash."""
        self._last_added_to: dict[str, Transcript] = {}
        """By source."""
        self._summary_requests: dict[str, dict[str, list[list[Row]]]] = defaultdict(dict)
        """The rows of each, by its session and by the row that it follows."""
        self._rows_of_side_call: dict[str, list[Row]] = {}
        """By source, the rows of the call that is being read."""

    def read(self, entry: Entry) -> None:
        record = entry.record
        kind = record.get("type")
        is_recalled_prompt = kind is None and record.keys() >= set(PROMPT_HISTORY.split())
        if kind in BOOKKEEPING or is_recalled_prompt or not may_be_transcript(entry.source):
            return
        agent = record.get("agentId") or ("subagent" if record.get("isSidechain") else None)
        if agent == SIDE_CALLS_AGENT:
            self._read_side_call(entry)
            return
        transcript = self._transcripts[entry.source, _session_name(entry.session, agent)]
        if kind == "api-request":
            transcript.log.add_request(record)
            transcript.note_request(record["id"])
        elif kind == "api-request-blob":
            transcript.log.add_blob(record)
        elif kind == "api-request-shape":
            transcript.log.add_shape(record)
        elif "uuid" not in record:
            raise UnknownRecordError(kind)
        elif record["uuid"] not in transcript.rows:  # Some versions write a history again.
            before = self._last_added_to.get(entry.source)
            if before and not transcript.rows and record.get("parentUuid") in before.rows:
                # Older versions go on under a new id in a file that begins with the old session.
                transcript.rows = dict(before.rows)
            self._last_added_to[entry.source] = transcript
            _add_row(transcript, record)

    def _read_side_call(self, entry: Entry) -> None:
        """Keep a request for a summary. It names the rows that it sent, and adds its prompt."""
        record = entry.record
        call = record.get("attachment", {})
        if "sent" in call:
            rows = self._rows_of_side_call[entry.source] = []
            if call.get("source") != "compact":
                raise UnknownRecordError(f"model_call/{call.get('source')}")
            runs = call["sent"]["from"]["runs"]
            last_run = [run for run in runs if run.get("agentId") != SIDE_CALLS_AGENT][-1]
            session = _session_name(entry.session, last_run.get("agentId"))
            self._summary_requests[session].setdefault(last_run["last"], []).append(rows)
        elif call.get("type") != "model_call":
            prompt = parse_message(record["message"])
            row = Row(as_text(record["uuid"]), None, prompt, can_end=True)
            self._rows_of_side_call[entry.source].append(row)

    def finish(self) -> None:
        for (source, session), transcript in self._transcripts.items():
            transcript.add_branches(self._summary_requests.get(session, {}))
            contexts, broken_requests = transcript.rebuild()
            for context in contexts:
                found = Conversation(self._tool, session, source, context.messages(), context.whole)
                self.add(found)
            if broken_requests:
                self.warn(
                    source,
                    f"{plural(broken_requests, 'logged request')} cannot be rebuilt, as records "
                    "are missing or changed. The conversation may lack reminders that were sent.",
                )
            if not all(context.whole for context in contexts):
                self.warn(source, "A conversation goes on from a record that is not in this file.")


def _session_name(session: str, agent: object) -> str:
    return f"{session}/{as_text(agent)}" if agent else session


def _add_row(transcript: Transcript, record: Record) -> None:
    """Give a record its place in the tree, even if what it holds cannot be understood."""
    row = Row(as_text(record["uuid"]), as_text(record.get("parentUuid")) or None)
    transcript.add(row)
    kind = record.get("type")
    if kind in ("user", "assistant"):
        _add_spoken_row(transcript, row, record)
    elif kind == "attachment":
        # Those with nothing rendered were not sent, or are from a version that did not keep it.
        role = record.get("renderedRole", "user")
        row.messages = [
            message(role, content_text(m["content"])) for m in record.get("rendered", ())
        ]
    elif kind == "system":
        _add_system_row(transcript, row, record)
    elif kind != "progress":
        raise UnknownRecordError(kind)


def _add_spoken_row(transcript: Transcript, row: Row, record: Record) -> None:
    if record.get("isApiErrorMessage"):  # Shown in the place of a reply.
        return
    stored = record["message"]
    parsed = parse_message(stored)
    transcript.log.add_row(stored, parsed)
    row.can_end = True
    if record["type"] == "user":
        transcript.add_input(row, parsed)
    else:
        request = as_text(record.get("requestRef")) or None
        transcript.add_reply(row, as_text(stored.get("id")) or row.uuid, request, parsed)


def _add_system_row(transcript: Transcript, row: Row, record: Record) -> None:
    subtype = record.get("subtype")
    if subtype == "local_command":
        row.messages = [message("user", record["content"])]
    elif subtype == "compact_boundary":
        if spared := record.get("compactMetadata", {}).get("preservedSegment"):
            transcript.carry_over(spared["headUuid"], spared["tailUuid"], spared["anchorUuid"])
    elif subtype not in NOTICES:
        raise UnknownRecordError(f"system/{subtype}")
