"""Which values at each node are copies, and of what.

Where several nodes hold the same bytes, one of them has the original: the one with the fewest
copies, or else the one that is no search index, is part of a conversation and holds the most else.
All other copies count as repeated.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentfootprint.measure.counters.fingerprints import UInt64Array, first_of_each
from agentfootprint.measure.counters.keys import OTHERS
from agentfootprint.measure.counters.sightings import SightingCounter, Sightings
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.places.node import Node
from agentfootprint.sources.sqlite.full_text import COPY_OF_TEXT

_STANDARD_ERRORS = 3
_MOST_COPIES_OF_A_PASSAGE = 8  # Past this it is a common ending, as in a log, and proves nothing.
_FEWEST_PASSAGES = 16
_ALTERED_SHARE = 0.25
_MOST_VERSIONS = 100
_SOME = 0.1
_NEARLY_ALL, _FEWEST_RECORDS = 0.8, 8

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]


class _Rows(NamedTuple):
    """A row for each sampled value at each node. A value's rows are adjacent."""

    value: UInt64Array
    node: Indices
    weight: Floats
    """The bytes of values that it stands for."""
    copies: Floats
    most_in_one_file: Floats

    def is_shared(self) -> NDArray[np.bool_]:
        """A mask of the rows whose value is at another node too."""
        firsts = first_of_each(self.value)
        lasts = np.roll(firsts, -1)
        return ~(firsts & lasts)


def find_sharing(nodes: list[Node], tally: Tally) -> None:
    """Fill in every node's `sharing`."""
    index_of = {place: at for at, node in enumerate(nodes) for place in node.place_ids}
    chunks, passages = (_by_node(each, index_of) for each in (tally.chunks, tally.passages))
    shared = np.maximum(_shared_shares(chunks, nodes), _shared_shares(passages, nodes))
    sizes = np.array([node.value_bytes for node in nodes])
    is_index = np.array([node.group.table.endswith(COPY_OF_TEXT) for node in nodes])
    is_beside_the_talk = np.array([node.group.channel != "conversation" for node in nodes])
    rank = np.lexsort((sizes, shared.round(1), is_beside_the_talk, is_index)).argsort()
    _note_chunks(nodes, chunks, _original_rows(chunks, rank), tally.chunks.threshold)
    _note_passages(nodes, passages, passages.node[_original_rows(passages, rank)])
    _note_most_records(nodes, chunks, tally)

    wholes = _by_node(tally.repeats, index_of, repeated_only=True)
    further_copies = _sums(wholes, wholes.weight * (wholes.copies - 1), nodes)
    for node, size in zip(nodes, further_copies.tolist(), strict=True):
        node.sharing.whole_repeats = size
    _note_edited_values(nodes, passages)
    rows, at_nodes = _with_nodes(tally.chunks.all(), index_of)
    sampled = np.maximum(rows.size, tally.chunks.threshold) * rows.copies
    for at, file, size in zip(at_nodes.tolist(), rows.file.tolist(), sampled.tolist(), strict=True):
        nodes[at].sharing.files[file] += size


def _with_nodes(rows: Sightings, index_of: dict[int, int]) -> tuple[Sightings, Indices]:
    """The rows at places that were not folded away, and the index of each one's node."""
    places, place_of_row = np.unique(rows.place, return_inverse=True)
    nodes = np.array([index_of.get(place, -1) for place in places.tolist()], np.intp)[place_of_row]
    return rows.where(nodes >= 0), nodes[nodes >= 0]


def _by_node(
    counter: SightingCounter, index_of: dict[int, int], *, repeated_only: bool = False
) -> _Rows:
    rows, nodes = _with_nodes(counter.repeated() if repeated_only else counter.all(), index_of)
    order = np.lexsort((rows.file, nodes, rows.value))
    rows, nodes = rows.where(order), nodes[order]
    starts_a_node = first_of_each(rows.value) | first_of_each(nodes.astype(np.uint64))
    starts = np.flatnonzero(starts_a_node)
    # A node may stand for several places, each with a row of its own for the same file.
    file_starts = np.flatnonzero(starts_a_node | first_of_each(rows.file))
    copies_by_file = np.add.reduceat(rows.copies.astype(np.float64), file_starts)
    first_files = np.flatnonzero(starts_a_node[file_starts])
    return _Rows(
        value=rows.value[starts],
        node=nodes[starts],
        weight=np.maximum(rows.size[starts], counter.threshold).astype(np.float64),
        copies=np.add.reduceat(copies_by_file, first_files),
        most_in_one_file=np.maximum.reduceat(copies_by_file, first_files),
    )


def _sums(rows: _Rows, amounts: Floats, nodes: list[Node]) -> Floats:
    """The sum of `amounts` at each node."""
    return np.bincount(rows.node, amounts, len(nodes)).astype(np.float64)


def _shared_shares(rows: _Rows, nodes: list[Node]) -> Floats:
    """For each node, the share of its distinct values that another node holds too."""
    shared = _sums(rows, rows.weight * rows.is_shared(), nodes)
    return shared / np.maximum(_sums(rows, rows.weight, nodes), 1)


def _original_rows(rows: _Rows, rank: Indices) -> Indices:
    """For each row, the row that has the original of its value."""
    starts_a_value = first_of_each(rows.value)
    best_first = np.lexsort((rank[rows.node], rows.copies, rows.value))
    by_value = best_first[starts_a_value]
    # The rows are in the order of their values already, so each value keeps its positions.
    originals: Indices = by_value[np.cumsum(starts_a_value) - 1]
    return originals


def _note_chunks(nodes: list[Node], rows: _Rows, original_rows: Indices, threshold: int) -> None:
    holders = rows.node[original_rows]
    is_original = holders == rows.node
    originals = _sums(rows, rows.weight * is_original, nodes).tolist()
    distinct = _sums(rows, rows.weight, nodes).tolist()
    elsewhere = _sums(rows, rows.weight * (rows.copies - rows.most_in_one_file), nodes).tolist()
    for at, node in enumerate(nodes):
        total, sharing = node.compared_bytes, node.sharing
        # Chance alone makes the sample fall this far short of the values that it is drawn from.
        noise = _STANDARD_ERRORS * math.sqrt((threshold - 1) * total)
        sharing.is_known = total > 2 * noise and node.name != OTHERS
        if sharing.is_known and total - originals[at] > noise:
            sharing.repeated_share = 1 - originals[at] / total
        sharing.distinct, sharing.in_other_files = min(distinct[at], total), elsewhere[at]
    matched = rows.weight * rows.copies[original_rows]
    copied = (column[~is_original].tolist() for column in (rows.node, holders, matched))
    for at, holder, weight in zip(*copied, strict=True):
        nodes[at].sharing.originals[nodes[holder]] += weight


def _note_most_records(nodes: list[Node], rows: _Rows, tally: Tally) -> None:
    records = np.array([tally.records[node.group] for node in nodes])[rows.node]
    is_in_most = (rows.copies >= _NEARLY_ALL * records) & (records >= _FEWEST_RECORDS)
    sizes = _sums(rows, rows.weight * rows.copies * is_in_most, nodes)
    for node, size in zip(nodes, sizes.tolist(), strict=True):
        node.sharing.in_most_records = size


def _note_edited_values(nodes: list[Node], rows: _Rows) -> None:
    """Find the rest of what versions of one text share, since an edit spoils a whole chunk."""
    further_copies = (rows.copies - 1) * (rows.copies <= _MOST_VERSIONS)
    repeated, sampled = _sums(rows, further_copies, nodes), _sums(rows, rows.copies, nodes)
    for at in np.flatnonzero(repeated >= _FEWEST_PASSAGES).tolist():
        sharing = nodes[at].sharing
        # Lines may end alike for many reasons. Equal chunks show that these are versions.
        differ_as_wholes = sharing.whole_repeats < _SOME * nodes[at].compared_bytes
        if differ_as_wholes and sharing.repeated_share >= _SOME and not sharing.originals:
            sharing.repeated_share = max(sharing.repeated_share, repeated[at] / sampled[at])


def _note_passages(nodes: list[Node], rows: _Rows, holders: Indices) -> None:
    """Find the copies whose chunks all differ, because of line numbers or a wrapper."""
    is_copy = (holders != rows.node) & (rows.copies <= _MOST_COPIES_OF_A_PASSAGE)
    sampled = _sums(rows, rows.copies, nodes).tolist()
    matches: dict[int, Counter[Node]] = {}
    copied = (column[is_copy].tolist() for column in (rows.node, holders, rows.copies))
    for at, holder, copies in zip(*copied, strict=True):
        matches.setdefault(at, Counter())[nodes[holder]] += copies
    for at, originals in matches.items():
        node, share = nodes[at], originals.total() / sampled[at]
        adds_much = share - node.sharing.repeated_share >= _ALTERED_SHARE
        if adds_much and originals.total() >= _FEWEST_PASSAGES:
            node.sharing.repeated_share, node.sharing.is_altered_copy = share, True
            scale = node.compared_bytes / sampled[at]
            node.sharing.originals = Counter({n: round(c * scale) for n, c in originals.items()})
