"""What belongs to an OpenCode session. A fork is a whole copy, so no session needs another.

Snapshots belong to a project. A file in tool-output may be named by several forks, and OpenCode
deletes it after a week. So neither is part of a session.
"""

import re
from dataclasses import replace

from agentfootprint.frameworks.opencode.root import ROOT
from agentfootprint.frameworks.session_rules import Attachments, Files, Rows, SessionRules, Traces

_TIMES = "time_created time_updated"
_METADATA = {"directory": "directory", "title": "title", "version": "version"}
_TABLES = (
    Rows("event", "aggregate_id", columns="id seq type data"),
    Rows("event_sequence", "aggregate_id", columns="seq"),
    Rows("part", "session_id", columns=f"id message_id {_TIMES} data"),
    Rows("message", "session_id", columns=f"id {_TIMES} data", time="time_updated"),
    Rows("todo", "session_id", columns=f"content status priority position {_TIMES}"),
    Rows("session_message", "session_id", columns=f"id type {_TIMES} data", time="time_updated"),
    Rows("session_input", "session_id", columns="prompt delivery"),
    Rows("session_context_epoch", "session_id", columns="baseline snapshot"),
    Rows("session_share", "session_id", columns=f"id secret url {_TIMES}"),
    Rows(
        "session",
        "id",
        columns=f"project_id parent_id slug directory title version {_TIMES}",
        time="time_updated",
        part_of="parent_id",
        metadata={**_METADATA, "project": "project_id"},
    ),
)

SESSIONS = SessionRules(
    folders=("storage",),
    files=(
        Files(
            re.compile(r"/storage/session/(?!share/)[^/]+/(ses_\w+)\.json$"),
            time="time.updated",
            part_of="parentID",
            metadata={**_METADATA, "project": "projectID"},
        ),
        Files(re.compile(r"/storage/part/msg_\w+/prt_\w+\.json$"), session="sessionID"),
        # Messages, to-do lists, diffs and shares. The first releases kept them under `session`.
        Files(re.compile(r"/storage/(?:session/)?\w+/(ses_\w+)(?:/.+)?\.json$")),
    ),
    # OPENCODE_DB may give the database any name. Then only its columns tell what it is.
    rows=(*(replace(table, database="opencode*.db") for table in _TABLES), *_TABLES),
    root=ROOT,
    traces=Traces(
        of_projects=("*/opencode/snapshot/*",),
        logs=("log/*.log",),
        attachments=(
            Attachments(re.compile(rb"tool-output[/\\]{1,4}(tool_\w{1,64})"), "tool-output/{}"),
        ),
        # A fork gives its messages new ids, but keeps the milliseconds at which each was made.
        inherited=re.compile(rb'"created": ?\d{13},\s{0,16}"completed": ?\d{13}'),
    ),
)
