"""What to do about a LangGraph store, by its language, its saver and how it saves."""

import re
from collections.abc import Iterator

from agentfootprint.frameworks.commands import MIGRATE, TRIM
from agentfootprint.frameworks.fields import Record, head, tail
from agentfootprint.frameworks.langgraph.javascript import HEAD_BYTES, is_from_javascript
from agentfootprint.frameworks.profile import Remedy
from agentfootprint.sources.compact.homes import NEW_THREADS

_DELTA_COUNTERS = b"counters_since_delta_snapshot"
_DELTA_SNAPSHOT = re.compile(rb"(?:[\xd4-\xd8]|\xc7.|\xc8..|\xc9....)\x07", re.DOTALL)  # Ext 7.
_INPUT_CHECKPOINT = re.compile(rb'"source": ?"input"')  # durability="exit" saves none.
_METADATA_EDGE = 1 << 16


def mark(row: Record) -> str | None:
    """The word that picks a row's remedies: its saver, and how that saves."""
    if head(row.get("name")) == NEW_THREADS.encode():
        return "adopted"
    saver = "compact" if "body" in row else ""
    if is_from_javascript(head(row.get("checkpoint"), HEAD_BYTES)):
        saver = "javascript"
    is_snapshot = _DELTA_SNAPSHOT.match(head(row.get("blob"), 6))
    habit = "delta" if is_snapshot else _habit(row.get("metadata"))
    return "-".join(filter(None, (saver, habit))) or None


def _habit(metadata: object) -> str:
    """How a checkpoint's metadata shows that its graph saves: "delta", "stepwise" or neither."""
    if isinstance(metadata, dict):  # MongoDB's saver serialises each value by itself.
        is_delta = _DELTA_COUNTERS.decode() in metadata
        is_input = metadata.get("source") in ("input", ["msgpack", b"\xa5input"])
    else:
        edges = head(metadata, _METADATA_EDGE) + tail(metadata, _METADATA_EDGE)
        is_delta, is_input = _DELTA_COUNTERS in edges, bool(_INPUT_CHECKPOINT.search(edges))
    return "delta" if is_delta else "stepwise" * is_input


_CONVERT = "Convert it with nothing lost, and open the new database with CompactSaver."
_CONVERTING_COST = "One line of code, and a pause for the last rows."
_FINISH_ADOPTING = (
    "CompactSaver has adopted this database. Once no process uses LangGraph's own saver, convert "
    "any threads that are still in its tables: agentfootprint migrate STORE --in-place"
)
_KEEP_SAVER = "LangGraph.js wrote checkpoints here, so keep its own saver."
_TRIMMING = Remedy(
    "Move each thread's earlier checkpoints to an archive, with no change to the application.",
    "Going back to an archived checkpoint takes agentfootprint restore.",
    TRIM,
)
_LEAVE_IN_PLACE = "Never delete old checkpoints or writes by hand: state is rebuilt from them."
_DELETE_THREADS = "Keep a copy of the finished threads, then call the saver's delete_thread."
_KEEP_LESS = "Keep less in the state, and large values outside it."
_UNCONVERTIBLE = Remedy(
    "Archiving shrinks a dump or a pickle: agentfootprint archive add REPO {store}",
    "It must be restored before use.",
    prevention="For advice that fits the application, run a scan on the database that this was "
    "made from.",
)

_NONE_OF_ITS_OWN = ("", "")
_PREVENTIONS = {
    "history-resaved": ("Keep that list in a DeltaChannel.", "DeltaChannel is beta."),
    "text-resaved": _NONE_OF_ITS_OWN,
    "sliding-window": _NONE_OF_ITS_OWN,
    "superseded-versions": _NONE_OF_ITS_OWN,
    "doubling-list": (
        "Have nodes and subgraphs return only the new entries: the reducer appends all that it "
        "gets.",
        "Saved lists keep their doubled entries.",
    ),
    "constant-payload": (
        "Declare that state key as an UntrackedValue.",
        "An UntrackedValue must be supplied again on resuming.",
    ),
    "same-value-twice": _NONE_OF_ITS_OWN,
    "repeated-media": ("Keep media in files, and only references to them in the state.", ""),
}
"""The kinds of repetition in checkpoints, each with its own prevention, if any, and its cost."""


def _for_repetition(kind: str) -> Iterator[tuple[str, Remedy]]:
    """A remedy for each mark. The first that a file bears wins, so the particular come first."""
    yield f"{kind}:adopted", Remedy(_FINISH_ADOPTING, "None: the application keeps running.")
    for saver in ("javascript", "prunable-server", "server", "compact", ""):
        for habit in ("delta", "stepwise", ""):
            key = ":".join(filter(None, (kind, "-".join(filter(None, (saver, habit))))))
            yield key, _remedy(kind, saver, habit)
    yield f"{kind}:file", _UNCONVERTIBLE


def _remedy(kind: str, saver: str, habit: str) -> Remedy:
    prevention, cost = _PREVENTIONS[kind]
    if habit == "delta" and kind == "history-resaved":
        frequency = "snapshotFrequency" if saver == "javascript" else "snapshot_frequency"
        prevention, cost = f"Raise the DeltaChannel's {frequency}.", "Fewer snapshots load slower."
    elif habit == "stepwise" and (kind == "history-resaved" or not prevention):
        setting = 'durability: "exit"' if saver == "javascript" else 'durability="exit"'
        prevention = f"{prevention} Save once a run, with {setting}.".strip()
        cost = f'{cost} "exit" gives up recovery in mid-run.'.strip()
    if saver == "compact":
        return Remedy(
            "CompactSaver is in use already, so there is nothing to convert.",
            cost or "None.",
            prevention=prevention,
        )
    if saver == "server":
        action = _LEAVE_IN_PLACE if habit == "delta" else _DELETE_THREADS
        return Remedy(action, cost or "A change to the code.", prevention=prevention or _KEEP_LESS)
    if saver in ("javascript", "prunable-server"):
        return Remedy(
            f"{_KEEP_SAVER} {_TRIMMING.action}" if saver == "javascript" else _TRIMMING.action,
            f"{_TRIMMING.cost} {cost}".strip(),
            TRIM,
            prevention=prevention or _KEEP_LESS,
        )
    return Remedy(
        f"{_CONVERT} {_LEAVE_IN_PLACE}" if habit == "delta" else _CONVERT,
        f"{_CONVERTING_COST} {cost}".strip(),
        MIGRATE,
        prevention="CompactSaver then stores each repeated value once."
        + f" To save still less: {prevention[:1].lower()}{prevention[1:]}" * bool(prevention),
        alternative=_TRIMMING,
    )


# A dump or an encrypted row can hide the mark, so the plain remedies must suit delta threads.
REMEDIES = {
    **{key: remedy for kind in _PREVENTIONS for key, remedy in _for_repetition(kind)},
    "near-size-limit:database": Remedy(
        "",
        "A change to the graph. Past the limit, the thread's next run fails when it saves.",
        prevention="A checkpoint holds the thread's whole state. Trim or summarise its messages, "
        "and keep large values in files or an object store. A DeltaChannel's snapshots are whole "
        "too.",
    ),
    "no-retention:file": _UNCONVERTIBLE,
}
