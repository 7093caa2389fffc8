"""Cutting the tree where its repetition is concentrated, and naming the shape found at each cut.

Only structure decides. No key's name and no tool's name plays a part.
"""

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from agentfootprint.measure.counters.repeats import SHORTEST_REPEAT
from agentfootprint.measure.findings.claims import Claim
from agentfootprint.measure.places.node import Node

_MOSTLY = 0.4
"""Under half, so that it holds for what is stored exactly twice."""
_DOMINANT = 0.9
_RESAVED = 0.25
_FEWEST_CHANGES = 3
_FEW = 8
_MEASURABLE = 0.02
_FEWEST_MEMBERS = 3
_SMALLEST_SUBTREE = 256


class Shape(Enum):
    GROWING = auto()
    """A list or mapping is saved whole each time it grows."""
    DOUBLING = auto()
    """The same, and it holds its own members again and again."""
    SLIDING = auto()
    """A list's latest members are saved at every step."""
    GROWING_TEXT = auto()
    MEDIA = auto()
    COPY = auto()
    """What is stored here is stored at another place too."""
    FORKED = auto()
    """Several files hold the same values."""
    CONSTANT = auto()
    """A few values are in many records, or many times in one."""
    VERSIONS = auto()
    """Many values each have a few copies, or near copies."""


class Repetition:
    """The repeated bytes at one cut: in a whole subtree, or in one node's own values."""

    def __init__(self, node: Node, *, is_subtree: bool) -> None:
        self.node = node
        self._is_subtree = is_subtree
        self._nodes = list(node.subtree()) if is_subtree else [node]
        self._compared = sum(each.compared_bytes for each in self._nodes)
        self._repeated = sum(n.compared_bytes * n.sharing.repeated_share for n in self._nodes)

    @cached_property
    def claim(self) -> Claim:
        node = self.node
        if not self._is_subtree:
            return {node: node.sharing.repeated_share * node.value_bytes / node.own_bytes}
        # Keys and numbers are not compared. They are taken to repeat as the text among them does.
        usual = node.repeated_share
        if _is_mostly_numbers(node) and _is_resaved(node):
            return dict.fromkeys(self._nodes, node.collections.resaved / node.collections.saved)
        return {
            each: each.sharing.repeated_share if each.sharing.is_known else usual
            for each in self._nodes
        }

    @property
    def bytes(self) -> float:
        """What all the values at the cut take on disk, the repeated and the distinct."""
        return self.node.bytes if self._is_subtree else self.node.value_bytes

    @property
    def count(self) -> int:
        """How many values there are at the cut."""
        node = self.node
        if self._is_subtree or not node.leaves.count:
            return max(node.occurrences, 1)
        return node.leaves.count

    @cached_property
    def distinct_share(self) -> float:
        """The share of the values that would stay if the cut held nothing twice."""
        return sum(each.sharing.distinct for each in self._nodes) / max(self._compared, 1)

    @property
    def distinct_count(self) -> int:
        return max(round(self.count * self.distinct_share), 1)

    @property
    def media_share(self) -> float:
        return sum(each.leaf_bytes["media"] for each in self._nodes) / max(self._compared, 1)

    @cached_property
    def originals(self) -> Counter[Node]:
        """The nodes outside the cut that hold the originals of its values."""
        found: Counter[Node] = Counter()
        for each in self._nodes:
            found.update(each.sharing.originals)
        for each in self._nodes:
            del found[each]
        return found

    @property
    def is_in_most_records(self) -> bool:
        """Whether what repeats is a few values that nearly every record of its group holds."""
        return sum(each.sharing.in_most_records for each in self._nodes) >= _MOSTLY * self._repeated

    @property
    def is_altered(self) -> bool:
        return max(self._nodes, key=lambda each: each.value_bytes).sharing.is_altered_copy

    @property
    def is_substantial(self) -> bool:
        """Whether it is more than the labels and ids that any record repeats."""
        shortest = _SMALLEST_SUBTREE if self._is_subtree else SHORTEST_REPEAT
        is_long = self._compared >= shortest * self.count
        return is_long or self.has_whole_repeats or _is_resaved(self.node)

    @property
    def has_whole_repeats(self) -> bool:
        """Whether what repeats is long values from end to end, and not parts of values."""
        wholes = sum(each.sharing.whole_repeats + each.leaves.vector_bytes for each in self._nodes)
        return wholes >= _MOSTLY * self._repeated

    @property
    def _has_near_copies(self) -> bool:
        """Whether its long values share much even when each is taken only once."""
        sharing = self.node.sharing
        are_long = not self._is_subtree and self._compared >= _SMALLEST_SUBTREE * self.count
        each_once = self._compared - sharing.whole_repeats
        is_measurable = each_once >= _MEASURABLE * self._compared
        return are_long and is_measurable and each_once >= _FEWEST_CHANGES * sharing.distinct

    @cached_property
    def shape(self) -> Shape:
        if self._is_subtree and (shape := _change_of(self.node)):
            return shape
        nodes, most = self._nodes, _MOSTLY * self._repeated
        if self.media_share >= _MOSTLY:
            return Shape.MEDIA
        if sum(each.leaves.extended_bytes for each in nodes) >= most:
            return Shape.GROWING_TEXT
        if self.originals.total() >= most:
            return Shape.COPY
        has_many_copies = self.count >= _FEW * self.distinct_count
        is_one_thing_everywhere = has_many_copies and self.distinct_count < _FEW
        in_other_files = sum(each.sharing.in_other_files for each in nodes)
        if in_other_files >= most and not is_one_thing_everywhere:
            return Shape.FORKED
        are_short = self._compared < SHORTEST_REPEAT * sum(each.leaves.count for each in nodes)
        is_constant = has_many_copies or self.distinct_count < _FEW or self.is_in_most_records
        are_equal = are_short or (self.has_whole_repeats and not self._has_near_copies)
        return Shape.CONSTANT if are_equal and is_constant else Shape.VERSIONS


def find_repetitions(node: Node, least_bytes: float) -> Iterator[Repetition]:
    """The cuts in a subtree, which never overlap. Nodes of under `least_bytes` are passed over."""
    if node.bytes < least_bytes or not node.bytes:
        return
    if _change_of(node) or _is_one_repeated_thing(node):
        found = Repetition(node, is_subtree=True)
    else:
        for child in node.children.values():
            yield from find_repetitions(child, least_bytes)
        if not (node.value_bytes and node.sharing.repeated_share):
            return
        found = Repetition(node, is_subtree=False)
    if found.is_substantial:
        yield found


def _is_resaved(node: Node) -> bool:
    return node.collections.resaved >= _RESAVED * node.collections.saved > 0


def _is_mostly_numbers(node: Node) -> bool:
    return node.content_bytes < _RESAVED * node.bytes


def _change_of(node: Node) -> Shape | None:
    """How a collection changes from one record to the next, if it is saved whole each time."""
    found = node.collections
    often = max(_FEWEST_CHANGES, _RESAVED * found.compared)
    repeats = node.repeated_share >= _RESAVED
    growing = Shape.DOUBLING if found.longest_repeats_itself else Shape.GROWING
    # A window grows too, until it is full.
    mostly_slides = found.slid >= max(often, _MOSTLY * found.compared)
    if _is_resaved(node) and (repeats or _is_mostly_numbers(node)) and not mostly_slides:
        return growing
    if repeats and max(found.slid, found.grew) >= often:
        return Shape.SLIDING if found.slid >= found.grew else growing
    return None


def _repeats_evenly(node: Node) -> bool:
    """Whether a subtree is mostly repeated, and has no field that changes far more often."""
    share, known = node.repeated_share, [each for each in node.subtree() if each.sharing.is_known]
    if share < _MOSTLY or not known:
        return False
    if any(each.sharing.repeated_share < share / 2 for each in known):
        return False
    variety = {each: each.sharing.distinct / each.compared_bytes for each in known}
    usual = variety[max(known, key=lambda each: each.value_bytes)]
    return max(variety.values()) <= _FEW * max(usual, _MEASURABLE)


def _copies_itself(node: Node) -> bool:
    """Whether much of what repeats in a subtree is one of its fields, held again in another."""
    nodes = set(node.subtree())
    copied = (pair for each in nodes for pair in each.sharing.originals.items())
    within = sum(size for original, size in copied if original in nodes)
    repeated = sum(each.compared_bytes * each.sharing.repeated_share for each in nodes)
    return within >= _MOSTLY * repeated > 0


def _is_one_repeated_thing(node: Node) -> bool:
    """Whether a subtree repeats as a unit, so that no part of it would name the place better."""
    if not node.children or not _repeats_evenly(node):
        return False
    if Repetition(node, is_subtree=True).media_share >= _DOMINANT:
        return False  # Whatever holds the media is beside the point.
    if _copies_itself(node):
        return False
    members = node.members
    if members and node.parent and members.occurrences >= _FEWEST_MEMBERS * node.occurrences:
        # If members have more copies than there are collections, it is the members that repeat.
        is_unit = Repetition(node, is_subtree=True).distinct_share * 2 * node.occurrences >= 1
    else:
        heaviest = max(child.repeated_bytes for child in node.children.values())
        is_unit = heaviest < _DOMINANT * node.repeated_bytes
    return is_unit and not any(_change_of(each) for each in node.subtree())
