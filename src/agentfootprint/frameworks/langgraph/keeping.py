"""Choosing the checkpoints that a trimmed thread keeps. It knows of no database.

First come those that are wanted for their own sake, and then all that they are read from. Any
checkpoint that stays can be read and forked by the application, so that holds for each in turn.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from agentfootprint.frameworks.langgraph.outline import Checkpoint
from agentfootprint.frameworks.session_rules import CannotTrimError
from agentfootprint.sources.compact.channels import TRIGGERS

CheckpointKey = tuple[str, str]
"""A namespace and an id."""

_ROOT = ""
_INTERRUPT = "__interrupt__"
_SENDS = "__pregel_tasks"
_FIRST_FORMAT_WITH_OWN_SENDS = 4


def choose(checkpoints: Iterable[Checkpoint], keep: int) -> set[CheckpointKey]:
    """The checkpoints of one thread that stay, when the newest `keep` are asked for.

    Raises:
        CannotTrimError: If it is in doubt what they are read from.
    """
    if keep < 1:
        raise ValueError("A trimmed thread keeps at least one checkpoint.")
    graphs = _by_namespace(checkpoints)
    wanted: dict[str, set[str]] = {}
    for name in sorted(graphs):  # A graph's name begins those of its subgraphs.
        graph = graphs[name]
        if not graph.is_one_call:
            wanted[name] = graph.newest(keep) | graph.waiting()
            if name != _ROOT:
                # A replay takes up a lasting subgraph as it was before the replayed checkpoint.
                wanted[name] |= graph.last_before(wanted.get(_ROOT, ()))
        elif all(_is_past(caller, graphs, wanted) for caller in graph.callers()):
            wanted[name] = set()
        else:
            wanted[name] = graph.newest(keep) | graph.waiting()
    return {(name, id_) for name, ids in wanted.items() for id_ in graphs[name].with_sources(ids)}


def first_flaw(checkpoints: Iterable[Checkpoint]) -> str | None:
    """Says so if a checkpoint of a thread cannot be shown to have all that it is rebuilt from."""
    try:
        for graph in _by_namespace(checkpoints).values():
            graph.with_sources(graph.ids)
    except CannotTrimError as error:
        return str(error)
    return None


class _Graph:
    """The checkpoints in one namespace: a thread's own graph, or a subgraph."""

    def __init__(self, name: str, checkpoints: list[Checkpoint]) -> None:
        self.name = name
        self.checkpoints = {checkpoint.id: checkpoint for checkpoint in checkpoints}
        self.ids = sorted(self.checkpoints)
        self._deltas = _delta_channels(checkpoints)
        self._first_writes = {
            channel: min(
                (each.id for each in checkpoints if _may_hold(each, channel)), default=None
            )
            for channel in self._deltas
        }

    @property
    def is_one_call(self) -> bool:
        """Whether it is named after a task. One with `checkpointer=True` is not, and lasts."""
        return ":" in self.name

    def newest(self, count: int) -> set[str]:
        return set(self.ids[-count:])

    def waiting(self) -> set[str]:
        """The ends of branches that wait on an interrupt. They can be resumed by their ids."""
        parents = {checkpoint.parent for checkpoint in self.checkpoints.values()}
        ends = (self.checkpoints[id_] for id_ in self.ids if id_ not in parents)
        return {end.id for end in ends if _INTERRUPT in (end.written or ())}

    def last_before(self, moments: Iterable[str]) -> set[str]:
        places = (bisect_left(self.ids, moment) for moment in moments)
        return {self.ids[place - 1] for place in places if place}

    def callers(self) -> set[CheckpointKey | None]:
        """The checkpoints of the next graph out that ran this one. None is one that is unknown."""
        return {self._caller(checkpoint) for checkpoint in self.checkpoints.values()}

    def _caller(self, checkpoint: Checkpoint) -> CheckpointKey | None:
        around = (
            (name, id_)
            for name, id_ in checkpoint.callers.items()
            if name == _ROOT or self.name.startswith(f"{name}|")
        )
        return max(around, default=None)

    def with_sources(self, ids: Iterable[str]) -> set[str]:
        """These checkpoints, and all that they are read from."""
        kept: set[str] = set()
        for start in ids:
            at: str | None = start
            while at is not None and at not in kept:
                kept.add(at)
                at = self._source(self.checkpoints[at])
        return kept

    def _source(self, checkpoint: Checkpoint) -> str | None:
        """A checkpoint's parent, if it is read from that. The parent is then asked the same."""
        channels = checkpoint.channels
        if channels is None and self._deltas:
            raise CannotTrimError(
                "it has a DeltaChannel, and its checkpoints are encrypted or cannot be read, "
                "so its snapshots cannot be found"
            )
        if checkpoint.parent is None:
            return None
        parent = self.checkpoints.get(checkpoint.parent)
        valueless = self._deltas - channels.stored if channels else set()
        if channels and (replayed := valueless & channels.versioned):
            if parent is None:
                raise CannotTrimError(
                    f"its DeltaChannel {min(replayed)!r} is rebuilt from checkpoint "
                    f"{checkpoint.parent}, which is missing"
                )
            return parent.id
        # A channel with no version is empty, unless an older release wrote it and gave it none.
        first_writes = filter(None, map(self._first_writes.get, valueless))
        is_written = any(first < checkpoint.id for first in first_writes)
        return parent.id if parent and (is_written or _takes_sends(checkpoint, parent)) else None


def _by_namespace(checkpoints: Iterable[Checkpoint]) -> dict[str, _Graph]:
    grouped = defaultdict(list)
    for checkpoint in checkpoints:
        grouped[checkpoint.namespace].append(checkpoint)
    return {name: _Graph(name, members) for name, members in grouped.items()}


def _delta_channels(checkpoints: list[Checkpoint]) -> set[str]:
    """The channels that were ever DeltaChannels.

    One checkpoint does not tell: a fork may have lost its counters, and a channel whose type was
    changed since is still replayed.
    """
    legible = [checkpoint.channels for checkpoint in checkpoints if checkpoint.channels]
    names = {name for checkpoint in checkpoints for name in checkpoint.counted}
    names.update(*(channels.snapshots for channels in legible))
    if not names and any(checkpoint.has_delta_mark for checkpoint in checkpoints):
        if len(legible) < len(checkpoints):
            raise CannotTrimError("it has a DeltaChannel, and nothing that can be read says which")
        names.update(*(channels.versioned for channels in legible))
    return {name for name in names if not name.startswith(TRIGGERS)}


def _takes_sends(checkpoint: Checkpoint, parent: Checkpoint) -> bool:
    """Whether it may be of an older format, whose pending sends are its parent's writes."""
    channels = checkpoint.channels
    is_old = channels is None or channels.format < _FIRST_FORMAT_WITH_OWN_SENDS
    return is_old and _may_hold(parent, _SENDS)


def _may_hold(checkpoint: Checkpoint, channel: str) -> bool:
    """Whether a write to the channel may be filed under the checkpoint."""
    return checkpoint.written is None or channel in checkpoint.written


def _is_past(
    caller: CheckpointKey | None, graphs: dict[str, _Graph], wanted: dict[str, set[str]]
) -> bool:
    """Whether no wanted checkpoint can be the one that called a subgraph."""
    if caller is None or caller[0] not in graphs:
        return False
    name, id_ = caller
    if id_ in graphs[name].checkpoints:
        return id_ not in wanted[name]
    # A run saves in the background, so a subgraph can commit before its caller does. With
    # `durability="exit"` the caller is never saved, and a later checkpoint shows that it is over.
    return id_ < graphs[name].ids[-1]
