"""What belongs to a Gemini CLI session. All of it lies in its project's folder."""

import re

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.gemini_cli.root import ROOT
from agentfootprint.frameworks.session_rules import Files, Lines, SessionRules, Traces

PROJECT = r"/\.gemini/tmp/[^/]+"
"""A pattern for a project's folder."""

_ID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_METADATA = {"project": "projectHash", "started": "startTime"}
# A fork is a whole copy, but it still sends the model to its parent's files for long outputs.
_SAVED_OUTPUT = re.compile(rb"tool-outputs(?:/|\\\\)session-(%b)" % _ID.encode())


def session_of_checkpoint(record: Record) -> str | None:
    """A checkpoint names its prompt, which is the session's id, some #s and a number."""
    prompt = record.get("messageId")
    return prompt[:200].partition("#")[0] if isinstance(prompt, str) else None


def _session_of_typed_line(record: Record) -> object:
    """Other programs also have a logs.json, so a member must look like Gemini CLI's."""
    is_typed_line = record.get("type") == "user" and isinstance(record.get("messageId"), int)
    return record.get("sessionId") if is_typed_line else None


SESSIONS = SessionRules(
    folders=("chats", "tool-outputs", "logs", "checkpoints"),
    files=(
        # The name has only the first eight characters of the id.
        Files(
            re.compile(r"/chats/session-[^/]+\.jsonl?$"),
            session="sessionId",
            time="lastUpdated",
            metadata=_METADATA,
            metadata_files={"directory": "../.project_root"},
            mentions=_SAVED_OUTPUT,
        ),
        Files(re.compile(rf"/chats/(?P<part_of>{_ID})/(?P<id>[^/]+)\.jsonl?$")),
        Files(re.compile(r"/tool-outputs/session-([^/]+)/")),
        Files(re.compile(rf"{PROJECT}/logs/session-([^/]+)\.jsonl$")),
        Files(re.compile(rf"{PROJECT}/({_ID})/")),  # Plans, tasks and the tracker.
        Files(re.compile(rf"{PROJECT}/checkpoints/[^/]+\.json$"), session=session_of_checkpoint),
    ),
    lines=(Lines("logs.json", _session_of_typed_line, time="timestamp"),),
    root=ROOT,
    traces=Traces(
        inherited=re.compile(rb'"id": ?"%b"' % _ID.encode()), of_projects=("*/.gemini/history/*",)
    ),
)
