"""An index file, as the holder of lines that belong to one session each."""

import os
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct

from agentfootprint.archive.adding.file_groups import SourceFile
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.archive.storage.paths import shown
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.session_rules import Lines
from agentfootprint.frameworks.sessions.collector import as_id, pick
from agentfootprint.frameworks.sessions.files import UNREADABLE
from agentfootprint.frameworks.sessions.parts import LinesPart, Part
from agentfootprint.shrink.holders.index_file import Index, rewrite
from agentfootprint.shrink.holders.placing import Access
from agentfootprint.shrink.removal import (
    CHANGED,
    Estimate,
    KeptShare,
    Piece,
    Place,
    Reasons,
    Share,
    State,
    described,
)
from agentfootprint.shrink.store import Store

_BLOCK = 4096


class _Line(Struct, array_like=True):
    """Where a line was, and how long it is."""

    length: int
    position: int
    after: str
    """The mark of the line before it."""
    anchor: str
    """The mark of the nearest line before it that was to stay. Empty at the file's start."""


class _Description(Struct):
    """A piece is a session's lines in one file, each followed by a line feed."""

    lines: list[_Line]
    opening: str
    closing: str
    access: Access


class _Owners:
    """An index, with the positions of each session's lines."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._by_rule: dict[int, dict[str | None, list[int]]] = {}

    def positions(self, parts: Sequence[Part]) -> list[int]:
        own = (part for part in parts if isinstance(part, LinesPart))
        return sorted(at for part in own for at in self._by_key(part.rule).get(part.key, ()))

    def lines(self, parts: Sequence[Part]) -> list[bytes]:
        return [self.index.lines[at] for at in self.positions(parts)]

    def _by_key(self, rule: Lines) -> dict[str | None, list[int]]:
        if id(rule) not in self._by_rule:
            found = self._by_rule[id(rule)] = defaultdict(list)
            for position, line in enumerate(self.index.lines):
                found[_key_of(line, rule)].append(position)
        return self._by_rule[id(rule)]


class LinesHolder:
    """One index file. Lines of no session, damaged ones too, stay as they are."""

    def __init__(self, store: Store, place: Place) -> None:
        self._store, self._place = store, place
        self._path = store.path(place.name).resolve()
        self._open_files = OpenFiles()
        self._loaded: tuple[object, _Owners] | None = None
        self._going: dict[object, list[Part]] = {}
        """The parts of each session that was stamped."""
        self._anchors: list[str] = []

    def stamp(self, shares: Sequence[Share]) -> Reasons:
        if reason := self._reason_to_leave():
            return dict.fromkeys((share.key for share in shares), reason)
        owners, reasons = self._load(), {}
        for share in shares:
            share.stamp = lines = owners.lines(share.parts)
            if len(lines) != sum(part.count for part in share.parts if isinstance(part, LinesPart)):
                reasons[share.key] = CHANGED
            self._going[share.key] = share.parts
        self._anchors = []
        return reasons

    def estimate(self, shares: Sequence[Share]) -> Estimate:
        if not shares:
            return Estimate()
        owners = self._load()
        lines = [line for share in shares for line in owners.lines(share.parts)]
        frees = sum(map(len, lines)) + len(lines) * len(owners.index.separator)
        return Estimate(frees, room=max(self._path.stat().st_size - frees, 0) + _BLOCK)

    def read(self, share: Share) -> Iterator[Piece]:
        owners = self._load()
        index, positions = owners.index, owners.positions(share.parts)
        self._anchors = self._anchors or self._find_anchors(owners)
        marks = (_mark(index.lines[at - 1]) if at else "" for at in positions)
        description = _Description(
            [
                _Line(len(index.lines[at]), at, after, self._anchors[at])
                for at, after in zip(positions, marks, strict=True)
            ],
            index.opening.decode(),
            index.closing.decode(),
            Access.of(self._path.stat()),
        )
        content = [index.lines[at] + b"\n" for at in positions]
        yield Piece(self._place, self._place.name, msgspec.to_builtins(description), content.copy)

    def remove(self, shares: Sequence[Share]) -> Reasons:
        if reason := self._reason_to_leave():
            return dict.fromkeys((share.key for share in shares), reason)
        reasons: Reasons = {}

        def without_shares(index: Index) -> Index:
            owners, going = _Owners(index), set()
            reasons.clear()
            for share in shares:
                if owners.lines(share.parts) == share.stamp:
                    going.update(owners.positions(share.parts))
                else:
                    reasons[share.key] = CHANGED
            staying = [line for at, line in enumerate(index.lines) if at not in going]
            is_end_gone = not index.opening and len(index.lines) - 1 in going
            return Index(staying, index.opening, b"\n" if is_end_gone else index.closing)

        rewrite(self._path, without_shares)
        return reasons

    def reclaim(self) -> list[str]:
        return []

    def state(self, kept: KeptShare) -> State:
        archived = Counter(line for piece in kept.pieces for line, _ in _archived_lines(piece))
        owners = self._load()
        if Counter(owners.lines(kept.session.parts)) - archived:
            return State.MOVED_ON
        present = Counter(line for line in owners.index.lines if line in archived)
        return State.ABSENT if archived - present else State.PRESENT

    def put_back(self, kept: Sequence[KeptShare]) -> None:
        if not (pieces := [piece for share in kept for piece in share.pieces]):
            return
        description = described(pieces[0], _Description)
        if not self._path.exists() and self._store.holds(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o600)
            description.access.give_to(self._path)
        if reason := self._reason_to_leave():
            raise FootprintError(f"Lines cannot be put back, since {reason}.")

        def with_pieces(index: Index) -> Index:
            lines = _merged(index.lines, pieces)
            if index.opening and not index.lines:
                return Index(lines, description.opening.encode(), description.closing.encode())
            is_end_new = not index.opening and lines[-1:] != index.lines[-1:]
            return Index(lines, index.opening, b"\n" if is_end_new else index.closing)

        rewrite(self._path, with_pieces)

    def close(self) -> None:
        self._loaded, self._open_files = None, OpenFiles()

    def _reason_to_leave(self) -> str | None:
        if not self._store.holds(self._path):
            return f"{shown(self._store.path(self._place.name))} is a link out of the store"
        if not self._path.is_file():
            return CHANGED
        if not os.access(self._path.parent, os.W_OK):
            return f"you may not rewrite {shown(self._path)}"
        if self._open_files.include([SourceFile(self._path, b"", self._path.stat())]):
            return f"a process has {shown(self._path)} open"
        return None

    def _load(self) -> _Owners:
        """The file as it is now. It is parsed again only if it has changed."""
        if not self._path.is_file():
            return _Owners(Index.parse(self._path, b""))
        status = self._path.stat()
        version = (status.st_ino, status.st_size, status.st_ctime_ns)
        if self._loaded is None or self._loaded[0] != version:
            self._loaded = version, _Owners(Index.parse(self._path, self._path.read_bytes()))
            self._anchors = []
        return self._loaded[1]

    def _find_anchors(self, owners: _Owners) -> list[str]:
        going = {at for parts in self._going.values() for at in owners.positions(parts)}
        anchors = [""]
        for position, line in enumerate(owners.index.lines):
            anchors.append(anchors[-1] if position in going else _mark(line))
        return anchors


def _key_of(line: bytes, rule: Lines) -> str | None:
    try:
        record = msgspec.json.decode(line.removeprefix(BOM_UTF8), type=Record)
    except UNREADABLE:
        return None
    return as_id(pick(rule.session, record))


def _mark(line: bytes) -> str:
    """A short fingerprint, by which a line is found again after others have come and gone."""
    return blake2b(line, digest_size=6).hexdigest()


def _archived_lines(piece: Piece) -> Iterator[tuple[bytes, _Line]]:
    content, places, start = b"".join(piece.content()), described(piece, _Description).lines, 0
    if len(content) != sum(place.length + 1 for place in places):
        raise DamageError(f"The archived lines of {piece.name} are not as they are described.")
    for place in places:
        yield content[start : start + place.length], place
        start += place.length + 1


def _merged(lines: list[bytes], pieces: list[Piece]) -> list[bytes]:
    """`lines` with the pieces' missing ones, each behind the line that it followed.

    One whose neighbours have since gone is older than most that are left, so it goes by its number.
    """
    present = Counter(lines)
    gap_after = {"": 0} | {_mark(line): at + 1 for at, line in reversed(list(enumerate(lines)))}
    archived = [(*each, n) for n, piece in enumerate(pieces) for each in _archived_lines(piece)]
    gaps: dict[int, list[bytes]] = defaultdict(list)
    latest_gap = [0] * len(pieces)  # It never falls, so a session's lines keep their order.
    for line, place, owner in sorted(archived, key=lambda each: each[1].position):
        if present[line]:
            present[line] -= 1
            continue
        by_anchor = gap_after.get(place.anchor, min(place.position, len(lines)))
        gap = max(latest_gap[owner], by_anchor, gap_after.get(place.after, 0))
        gap_after[_mark(line)] = latest_gap[owner] = gap
        gaps[gap].append(line)
    merged = []
    for at in range(len(lines) + 1):
        merged += gaps.get(at, []) + lines[at : at + 1]
    return merged
