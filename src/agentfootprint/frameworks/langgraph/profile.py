"""LangGraph's checkpointers and store, and the pickles of `langgraph dev`."""

import re

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.langgraph.compact_sessions import with_compact
from agentfootprint.frameworks.langgraph.reader import LangGraphReader
from agentfootprint.frameworks.langgraph.remedies import REMEDIES, mark
from agentfootprint.frameworks.langgraph.sessions import SESSIONS
from agentfootprint.frameworks.langgraph.slim import SLIM
from agentfootprint.frameworks.langgraph.times import BLOB_TIME, PIECE_TIME, UUID6, checkpoint_time
from agentfootprint.frameworks.profile import Layout, Location, Profile
from agentfootprint.sources.compact.contents import stored_content
from agentfootprint.sources.compact.settings import SETTINGS_TABLE
from agentfootprint.sources.row_times import without_time

# A checkpoint's id or a channel's version, and soon after it the name of a serialiser.
_DEV_CHECKPOINTS = re.compile(
    rb"\x80[\x02-\x05].{0,512}?(?:%b|0{24}\d{8}\.\d).{0,256}?(?:msgpack|json|empty|null)"
    % UUID6.pattern,
    re.DOTALL,
)
_DEV_RUNS = re.compile(rb"\x80[\x02-\x05].{0,24}runs.*assistant_id", re.DOTALL)
_DUMP = re.compile(rb"--\n-- PostgreSQL database dump\n.*\n    checkpoint_ns text", re.DOTALL)


def _piece(fields: str, table: str, session: str | None) -> Layout:
    """The layout of one of CompactSaver's tables of shared content."""
    return Layout(fields, "state", session, time=PIECE_TIME, table=table, content=stored_content)


def _compact(fields: str, kind: str) -> Layout:
    """The layout of CompactSaver's checkpoints or writes."""
    return Layout(fields, "state", "thread_id", kind, checkpoint_time, content=stored_content)


def _document(fields: str, kind: str) -> Layout:
    """The layout of MongoDB's checkpoints or writes."""
    return Layout(f"_id {fields}", "state", "thread_id", kind, checkpoint_time, content=_without_id)


def _without_id(document: Record) -> Record:
    """The server gives each document an id, which is no more content than SQLite's rowid is."""
    return {name: value for name, value in document.items() if name != "_id"}


_KEY = "thread_id checkpoint_ns checkpoint_id"
_ITEM = "prefix key created_at updated_at"

PROFILE = Profile(
    "langgraph",
    reader=LangGraphReader,
    layouts=(
        Layout(f"{_KEY} checkpoint metadata", "state", "thread_id", "type", checkpoint_time),
        Layout(f"{_KEY} task_id idx channel", "state", "thread_id", "channel", checkpoint_time),
        _document(f"{_KEY} checkpoint metadata", "type"),
        _document(f"{_KEY} task_id idx channel", "channel"),
        _compact(f"{_KEY} parent_writes metadata refs body seal", "type"),
        _compact(f"{_KEY} task_id idx channel refs body seal", "channel"),
        _piece("digest refs body", "compact_content", None),
        _piece("digest thread_id", "compact_holds", "thread_id"),
        Layout("name value", "other", table=SETTINGS_TABLE),
        Layout(
            "thread_id checkpoint_ns channel version blob",
            "state",
            "thread_id",
            "channel",
            BLOB_TIME,
            content=without_time,
        ),
        Layout(f"{_ITEM} value", "state", type="prefix", time="updated_at", table="store"),
        Layout(f"{_ITEM} field_name embedding", "state", type="prefix", time="updated_at"),
        Layout("", "state", begins=_DEV_CHECKPOINTS),
        Layout("", "state", begins=_DEV_RUNS),
        Layout("", "state", begins=_DUMP),
    ),
    sessions=with_compact(SESSIONS),
    slim=SLIM,
    mark=mark,
    remedies=REMEDIES,
    locations=(
        Location(".", (".langgraph_api",)),
        Location("~/.deepagents", (".state/sessions.db",)),
    ),
)
