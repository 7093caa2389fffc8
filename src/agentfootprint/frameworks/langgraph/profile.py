"""LangGraph's checkpointers and store, and the pickles of `langgraph dev`."""

import re

from agentfootprint.frameworks.fields import Record, head, tail
from agentfootprint.frameworks.langgraph.reader import LangGraphReader
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy
from agentfootprint.sources.compact.contents import stored_content

_GREGORIAN_TO_UNIX = 12_219_292_800
_UUID6 = re.compile(rb"([0-9a-f]{8})-([0-9a-f]{4})-6([0-9a-f]{3})-")
_DELTA_COUNTERS = b"counters_since_delta_snapshot"
_DELTA_SNAPSHOT = re.compile(rb"(?:[\xd4-\xd8]|\xc7.|\xc8..|\xc9....)\x07", re.DOTALL)  # Ext 7.
_METADATA_EDGE = 1 << 16

# A checkpoint's id or a channel's version, and soon after it the name of a serialiser.
_DEV_CHECKPOINTS = re.compile(
    rb"\x80[\x02-\x05].{0,512}?(?:%b|0{24}\d{8}\.\d).{0,256}?(?:msgpack|json|empty|null)"
    % _UUID6.pattern,
    re.DOTALL,
)
_DEV_RUNS = re.compile(rb"\x80[\x02-\x05].{0,24}runs.*assistant_id", re.DOTALL)
_DUMP = re.compile(rb"--\n-- PostgreSQL database dump\n.*\n    checkpoint_ns text", re.DOTALL)


def _checkpoint_time(row: Record) -> float | None:
    """A checkpoint's id is a version 6 UUID, which begins with the time."""
    found = _UUID6.match(head(row.get("checkpoint_id")))
    return int(b"".join(found.groups()), 16) / 1e7 - _GREGORIAN_TO_UNIX if found else None


def _mark(row: Record) -> str | None:
    if "body" in row:
        return "compact"
    metadata = row.get("metadata")
    is_delta = (
        _DELTA_COUNTERS in head(metadata, _METADATA_EDGE)
        or _DELTA_COUNTERS in tail(metadata, _METADATA_EDGE)
        or _DELTA_SNAPSHOT.match(head(row.get("blob"), 6))
    )
    return "delta" if is_delta else None


def _compact(fields: str, kind: str) -> Layout:
    return Layout(fields, "state", "thread_id", kind, _checkpoint_time, content=stored_content)


_MIGRATE = (
    "Convert it, and open the result with CompactSaver: expect at most about {smaller}, with "
    "nothing lost."
)
_MIGRATE_COMMAND = "agentfootprint migrate {store} {new_store}"
_MIGRATE_COST = "One line of code, and a pause for the last rows."
_UNCONVERTIBLE = Remedy(
    "Run agentfootprint migrate on the database that this was made from, and open the result "
    "with CompactSaver. A dump or a pickle cannot be converted, but agentfootprint archive "
    "shrinks it.",
    _MIGRATE_COST,
)
_KEY = "thread_id checkpoint_ns checkpoint_id"
_ITEM = "prefix key created_at updated_at"

PROFILE = Profile(
    "langgraph",
    reader=LangGraphReader,
    layouts=(
        Layout(f"{_KEY} checkpoint metadata", "state", "thread_id", "type", _checkpoint_time),
        Layout(f"{_KEY} task_id idx channel", "state", "thread_id", "channel", _checkpoint_time),
        _compact(f"{_KEY} parent_writes metadata refs body seal", "type"),
        _compact(f"{_KEY} task_id idx channel refs body seal", "channel"),
        Layout("digest refs body", "state", table="compact_content", content=stored_content),
        Layout(
            "digest thread_id", "state", "thread_id", table="compact_holds", content=stored_content
        ),
        Layout("thread_id checkpoint_ns channel version blob", "state", "thread_id", "channel"),
        Layout(f"{_ITEM} value", "state", type="prefix", time="updated_at", table="store"),
        Layout(f"{_ITEM} field_name embedding", "state", type="prefix", time="updated_at"),
        Layout("", "state", begins=_DEV_CHECKPOINTS),
        Layout("", "state", begins=_DEV_RUNS),
        Layout("", "state", begins=_DUMP),
    ),
    mark=_mark,
    # A dump or an encrypted row can hide the mark, so the plain remedies must suit delta threads.
    remedies={
        "history-resaved": Remedy(
            f'{_MIGRATE} Or slow the growth with durability="exit" or a DeltaChannel.',
            f'{_MIGRATE_COST} "exit" gives up recovery in mid-run; DeltaChannel is beta; '
            "neither shrinks what is saved.",
            _MIGRATE_COMMAND,
        ),
        "history-resaved:file": _UNCONVERTIBLE,
        "history-resaved:delta": Remedy(
            f"{_MIGRATE} Leave old checkpoints and writes in place: state is rebuilt from them.",
            f"{_MIGRATE_COST} A higher snapshot_frequency slows the growth too, but also loading.",
            _MIGRATE_COMMAND,
        ),
        "no-retention:compact": Remedy(
            "Keep a copy, then call the CompactSaver's delete_thread(id) or prune(ids) on "
            "finished threads. Its prune keeps what a DeltaChannel needs.",
            "A deleted thread cannot resume, and a pruned one loses time travel.",
        ),
        "no-retention": Remedy(
            "Keep a copy, then call the checkpointer's delete_thread(id) on finished threads. "
            "PostgresSaver 3.2 also has prune(ids), which refuses DeltaChannel threads; "
            "SQLite has none.",
            "A deleted thread cannot resume, and a pruned one loses time travel. "
            "Space returns after VACUUM (VACUUM FULL on Postgres).",
        ),
        "no-retention:delta": Remedy(
            "Start new threads in a new database, and compress this one when its threads finish. "
            "Leave old checkpoints and writes in place: DeltaChannel state is rebuilt from them.",
            "An old thread resumes only after its database is unpacked.",
        ),
        "constant-payload": Remedy(
            f"{_MIGRATE} Or declare that state key as an UntrackedValue.",
            f"{_MIGRATE_COST} An UntrackedValue must be supplied again on resuming.",
            _MIGRATE_COMMAND,
        ),
        "constant-payload:file": _UNCONVERTIBLE,
    },
    locations=(
        Location(".", (".langgraph_api",)),
        Location("~/.deepagents", (".state/sessions.db",)),
    ),
)
