"""The files in Claude Code's folder, as their paths tell them, and the sessions that own them."""

import re
from functools import lru_cache

from agentfootprint.frameworks.claude_code.root import FOLDERS, FOLDERS_BY_SESSION, ROOT
from agentfootprint.frameworks.session_rules import Attachments, Files, Lines, SessionRules, Traces

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

TOOL_RESULT = re.compile(rf"(?:^|/)({_UUID})/tool-results/")
"""An output that was too long to show the model, or a medium that a tool returned."""
FILE_VERSION = re.compile(rf"(?:^|/)file-history/({_UUID})/")
"""A file of the user's as it was before an edit, to rewind to."""
DEBUG_LOG = re.compile(rf"(?:^|/)debug/({_UUID})\.txt$")
PASTED_TEXT = re.compile(r"(?:^|/)paste-cache/[0-9a-f]{16}\.txt$")
SHELL_SNAPSHOT = re.compile(r"(?:^|/)shell-snapshots/snapshot-[^/]+\.sh$")
SESSION_NOTE = re.compile(rf"(?:^|/)({_UUID})/(?:custom-title|subagents/.+\.meta)\.json$")
GLOBAL_STATE = re.compile(r"(?:^|/)\.claude\.json(?:\.backup[.\d]*)?$")

_NOT_TRANSCRIPTS = (
    TOOL_RESULT,
    FILE_VERSION,
    DEBUG_LOG,
    PASTED_TEXT,
    SHELL_SNAPSHOT,
    SESSION_NOTE,
    GLOBAL_STATE,
)


@lru_cache(maxsize=1)  # It is asked for each record of a file.
def may_be_transcript(path: str) -> bool:
    return not any(pattern.search(path) for pattern in _NOT_TRANSCRIPTS)


# A fork copies its parent's rows, and those tell the model where to read what they leave out: a
# long output, or the whole transcript after a compaction. JSON doubles Windows's separators.
_NAMED_TO_THE_MODEL = re.compile(
    rb"projects[/\\]{1,2}[^/\\\"\s]{1,255}[/\\]{1,2}(%b)(?:\.jsonl|[/\\]{1,2}tool-results)"
    % _UUID.encode()
)

SESSIONS = SessionRules(
    FOLDERS,
    files=(
        Files(
            re.compile(rf"/projects/[^/]+/({_UUID})\.jsonl$"),
            header_lines=16,  # Bookkeeping comes before the first row.
            mentions=_NAMED_TO_THE_MODEL,
            metadata={"directory": "cwd", "branch": "gitBranch", "version": "version"},
        ),
        Files(
            re.compile(rf"/projects/[^/]+/({_UUID})/custom-title\.json$"),
            metadata={"title": "customTitle"},
        ),
        # Its folder holds sub-agents' transcripts, requests for summaries and long outputs.
        Files(re.compile(rf"/projects/[^/]+/({_UUID})")),
        # Older versions put a sub-agent's transcript beside its parent's.
        Files(re.compile(r"/projects/[^/]+/agent-[^/]+\.jsonl$"), session="sessionId"),
        Files(DEBUG_LOG),
        Files(re.compile(rf"/(?:{'|'.join(FOLDERS_BY_SESSION)})/({_UUID})")),
    ),
    lines=(Lines("history.jsonl", "sessionId", time="timestamp"),),
    root=ROOT,
    traces=Traces(
        attachments=(
            Attachments(re.compile(rb'"contentHash": ?"([0-9a-f]{16})"'), "paste-cache/{}.txt"),
        ),
        inherited=re.compile(rb'"uuid": ?"%b"' % _UUID.encode()),
        bookkeeping=(".claude.json*", "cc-plugin-agents-md_*.json"),
    ),
)
