"""Passing a file's lines through the edits of some rules."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path

from agentfootprint.frameworks.slim_rules import CannotSlimError, Edit, Editor, RewriteRecords

_FRESH_SECONDS = 2
_FRESH_FOR_EACH_SECOND_SPENT = 10


class Editors:
    """Each rule's editor for each root. One is renewed when it is old, for what it cost to make."""

    def __init__(self) -> None:
        self._made: dict[tuple[RewriteRecords, Path], tuple[float, Editor]] = {}

    def edit(self, rule: RewriteRecords, root: Path, path: Path) -> Edit | None:
        began, made = time.monotonic(), self._made.get((rule, root))
        if made is None or began > made[0]:
            editor, now = rule.editor(root), time.monotonic()
            lifetime = max(_FRESH_SECONDS, (now - began) * _FRESH_FOR_EACH_SECOND_SPENT)
            made = self._made[rule, root] = now + lifetime, editor
        return made[1](path)


class Pass:
    """One reading of a file. Iterating gives the new lines, and fills in the figures."""

    def __init__(self, path: Path, edits: Mapping[RewriteRecords, Edit]) -> None:
        self._path, self._edits = path, edits
        self.before, self.after = sha256(), sha256()
        self.size = 0
        """Of the new content."""
        self.lines: Counter[RewriteRecords] = Counter()
        self.saved: Counter[RewriteRecords] = Counter()
        self.objector: RewriteRecords | None = None
        """The rule that raised CannotSlimError."""

    def __iter__(self) -> Iterator[bytes]:
        offset = 0
        with self._path.open("rb") as file:
            for line in file:
                edited = self._edited(offset, line)
                self.before.update(line)
                self.after.update(edited)
                self.size += len(edited)
                offset += len(line)
                yield edited

    def _edited(self, offset: int, line: bytes) -> bytes:
        for rule, edit in self._edits.items():
            try:
                edited = edit(offset, line) if line else line
            except CannotSlimError:
                self.objector = rule
                raise
            if edited != line:
                self.lines[rule] += 1
                self.saved[rule] += len(line) - len(edited)
            line = edited
        return line
