"""What the detectors reason from, and what they give back."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.measure.counters.apportion import apportion
from agentfootprint.measure.counters.keys import Cell, RecordGroup, stable_id
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.findings.claims import Claim, Claims
from agentfootprint.measure.findings.shapes import Repetition, find_repetitions
from agentfootprint.measure.metrics.ledger import Ledger
from agentfootprint.measure.places.file_names import pattern_for
from agentfootprint.measure.places.node import Node
from agentfootprint.measure.places.tree import build_tree
from agentfootprint.sources.files.tree import File

K = TypeVar("K")

NOTABLE = 0.1
LARGE = 0.25
HALF = 0.5
WORTH_MENTIONING = 1_000_000
"""Bytes. Some shapes arise by chance in a short conversation, and mean nothing below this."""
_NEGLIGIBLE = 0.002


class Cause(NamedTuple):
    """What a detector found. With a remedy, it becomes a finding."""

    tool: str
    bytes: int
    recoverable: int | None
    evidence: str
    place: str
    files: Mapping[str, int]
    """Its bytes by the name of the file or server that holds them."""
    mark: str = ""
    """Selects a variant of the remedy."""
    idle_days: int = 14
    """When its remedy takes a session to be finished. Some tools delete theirs at 30 days."""


class Suspect(NamedTuple):
    """A place in the tree that has some shape. It may prove too small to be a cause."""

    node: Node
    claim: Claim
    evidence: str
    recoverable_share: float | None = 1


class Evidence:
    """A scanned store: its files, its counts, its tree, and what has been explained so far."""

    def __init__(self, files: list[File], tally: Tally, ledger: Ledger) -> None:
        self.files, self.tally, self.ledger = files, tally, ledger
        self.total = ledger.total()
        self.roots = build_tree(tally, self.stored)
        self.claims = Claims(self.roots.values())

    def nodes(self) -> Iterator[Node]:
        """Every node that is large enough to matter."""
        least = max(_NEGLIGIBLE * self.total, 1)
        return (n for root in self.roots.values() for n in root.subtree() if n.bytes >= least)

    @cached_property
    def repetitions(self) -> list[Repetition]:
        least = _NEGLIGIBLE * self.total
        return [found for root in self.roots.values() for found in find_repetitions(root, least)]

    def causes(self, suspects: Iterable[Suspect], share: float, least: int = 1) -> Iterator[Cause]:
        """One cause for each tool whose suspects together explain `share` of the store.

        It claims their bytes, and has the place and evidence of the largest.
        """
        by_tool: dict[str, list[tuple[float, Suspect]]] = defaultdict(list)
        for suspect in suspects:
            if size := self.claims.new_bytes(suspect.claim):
                by_tool[suspect.node.group.tool].append((size, suspect))
        for sized in by_tool.values():
            if sum(size for size, _ in sized) >= max(share * self.total, least):
                sized.sort(key=lambda pair: -pair[0])
                yield self._cause([suspect for _, suspect in sized])

    def _cause(self, suspects: list[Suspect]) -> Cause:
        sizes, recoverable = [], 0.0
        for suspect in suspects:
            sizes.append(self.claims.new_bytes(suspect.claim))
            recoverable += sizes[-1] * (suspect.recoverable_share or 0)
            self.claims.take(suspect.claim)
        first, *others = suspects
        size, text = min(round(sum(sizes)), self.total), first.evidence
        if sum(sizes[1:]) >= NOTABLE * size:
            text += f" Another {format_bytes(sum(sizes[1:]))} of the same kind is at"
            text += f" {self.describe(others[0].node)}"
            text += f" and {plural(len(others) - 1, 'other place')}." if others[1:] else "."
        files = apportion(size, self.files_of(n for each in suspects for n in each.claim))
        return Cause(
            tool=first.node.group.tool or self.tool_of_file(max(files, key=files.__getitem__)),
            bytes=size,
            recoverable=None if first.recoverable_share is None else min(round(recoverable), size),
            evidence=text,
            place=self.place_of(first.node),
            files=files,
        )

    def files_of(self, nodes: Iterable[Node]) -> Counter[str]:
        """Weights for the files that hold some nodes' values."""
        sizes: Counter[str] = Counter()
        groups = set()
        for node in nodes:
            groups.add(node.group)
            for file_id, size in node.sharing.files.items():
                if (name := self._file_names[file_id]) not in self.claims.files:
                    sizes[name] += size
        return sizes or sum((self.files_of_group[group] for group in groups), Counter())

    def unexplained_bytes_by_file(self, channel: str | None = None) -> Counter[str]:
        """What no finding has explained of each file's records, or of those of one channel."""
        shares = {
            group: self.claims.unexplained(root) / max(root.bytes, 1)
            for group, root in self.roots.items()
        }

        def share_of(cell: Cell) -> float:
            group = RecordGroup(cell.tool, cell.channel, cell.table)
            return shares.get(group, shares.get(group._replace(tool=""), 0))

        sizes: Counter[str] = Counter()
        for cell, size in self.ledger.items():
            if channel in (None, cell.channel) and cell.file not in self.claims.files:
                sizes[cell.file] += round(size * share_of(cell))
        return +sizes

    def place_of(self, node: Node) -> str:
        """A node as a finding's place: its table, or else a pattern for its files, and its path."""
        holder = node.group.table or pattern_for(self.files_of(node.subtree()))
        return " › ".join(filter(None, (holder, _short_path(node))))

    def describe(self, node: Node) -> str:
        """A node's place for use in a sentence, where the names of files would be in the way."""
        return " › ".join(filter(None, (node.group.table, _short_path(node)))) or self.place_of(
            node
        )

    def by_tool(
        self, sizes: Mapping[K, float], tool_of: Callable[[K], str], share: float
    ) -> Iterator[tuple[str, dict[K, int]]]:
        """Each tool whose part of `sizes` reaches `share` of the store, and that part, sorted."""
        parts: dict[str, dict[K, int]] = defaultdict(dict)
        for key in sorted(sizes, key=lambda key: -sizes[key]):
            if size := round(sizes[key]):
                parts[tool_of(key)][key] = size
        for tool, part in parts.items():
            if sum(part.values()) >= share * self.total:
                yield tool, part

    def tool_of_file(self, name: str) -> str:
        return self._tools.get(name, "")

    def tool_near(self, name: str) -> str:
        """For what names no tool: the only one in the nearest folder that holds any."""
        for folder in PurePosixPath(name).parents:
            prefix = f"{folder}/" if folder.parts else ""
            tools = {tool for file, tool in self._tools.items() if tool and file.startswith(prefix)}
            if tools:
                return tools.pop() if len(tools) == 1 else ""
        return ""

    @cached_property
    def files_of_group(self) -> dict[RecordGroup, Counter[str]]:
        """The bytes of each group's records, by file."""
        sizes: dict[RecordGroup, Counter[str]] = defaultdict(Counter)
        for cell, size in self.tally.cells.items():
            sizes[RecordGroup(cell.tool, cell.channel, cell.table)][cell.file] += size
        return sizes

    @cached_property
    def _file_names(self) -> dict[int, str]:
        return {stable_id(name): name for name in {cell.file for cell in self.tally.cells}}

    @cached_property
    def _tools(self) -> dict[str, str]:
        return {cell.file: cell.tool for cell in self.ledger}

    @cached_property
    def on_disk(self) -> Counter[RecordGroup]:
        """What each group of records takes on disk, with its table's indexes and slack."""
        sizes: Counter[RecordGroup] = Counter()
        for cell, size in self.ledger.items():
            for tool in {cell.tool, ""}:  # An unrecognised table is booked to its file's tool.
                sizes[RecordGroup(tool, cell.channel, cell.table)] += size
        return sizes

    @cached_property
    def stored(self) -> dict[RecordGroup, int]:
        """What each group's records take themselves, which is less if they are compressed."""
        on_disk = self.on_disk
        return {
            group: min(size, on_disk[group] or on_disk[group._replace(table="")])
            for group, size in self.tally.record_bytes.items()
        }


def _short_path(node: Node) -> str:
    """Its path, with the members of a list named by the list."""
    path = node.path
    while path.endswith(("[]", ".*")):
        path = path[:-2]
    return path
