"""JSON Lines files whose records are shortened or dropped. Each is read as a stream."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.slim_rules import CannotSlimError, Edit, RewriteRecords, Rule
from agentfootprint.shrink.holders.one_file import Stamp, content_of, digest_of
from agentfootprint.shrink.removal import CHANGED, SessionKey, key_of
from agentfootprint.shrink.slimming.change import Found, Original, Saving, Survey
from agentfootprint.shrink.slimming.files.checking import refuse_if_read_otherwise
from agentfootprint.shrink.slimming.files.editing import Editors, Pass
from agentfootprint.shrink.slimming.files.guard import (
    Guard,
    Roots,
    leaving_on_doubt,
    refuse_if_open,
)
from agentfootprint.shrink.slimming.files.swapping import other_names, swap
from agentfootprint.shrink.sparing import files_of, needs_of
from agentfootprint.shrink.store import Store


class _Rewritten(Struct):
    """What a snapshot says of a rewritten file. The fields' names are part of the stored format."""

    before: str
    after: str
    """SHA-256 hashes, in hex."""
    bytes: int
    """Its size before."""


class _Shared:
    """What all the rewrites of one plan have in common."""

    def __init__(self, survey: Survey) -> None:
        self.store, self.guard = survey.store, Guard(survey)
        self.editors = Editors()
        """Those for applying, which must not be the plan's: a fork may have been made since."""
        self._dependants: dict[SessionKey, list[Path]] = defaultdict(list)
        for session in survey.catalog.sessions:
            for needed in needs_of(session):
                self._dependants[needed] += files_of(session)

    def dependants_of(self, path: Path) -> list[Path]:
        owner = self.guard.owners.get(path)
        return list(filter(Path.is_file, self._dependants[key_of(owner)] if owner else []))


class _Rewrite:
    """The change to one file."""

    kind = "rewritten"
    reusable = 0

    def __init__(
        self,
        shared: _Shared,
        path: Path,
        stamp: Stamp,
        roots: dict[RewriteRecords, Path],
        trial: Pass,
    ) -> None:
        self._shared, self._path, self._stamp = shared, path, stamp
        self._roots = {rule: roots[rule] for rule in roots if rule in trial.lines}
        self._digests = trial.before.hexdigest(), trial.after.hexdigest()
        self.name, self.sessions = shared.store.name_of(path), shared.guard.sessions_of(path)
        self.savings = [Saving(rule, trial.lines[rule], trial.saved[rule]) for rule in self._roots]
        self.frees, self.room = trial.saved.total(), trial.size
        self.kept_bytes = stamp.status.st_size

    def originals(self) -> Iterator[Original]:
        description = _Rewritten(*self._digests, self._stamp.status.st_size)
        yield Original(self.name, msgspec.to_builtins(description), self._as_planned)

    def _as_planned(self) -> Iterator[bytes]:
        digest = sha256()
        for block in content_of(self._path):
            digest.update(block)
            yield block
        if digest.hexdigest() != self._digests[0]:
            raise CannotSlimError(CHANGED)

    def apply(self) -> list[str]:
        shared, path = self._shared, self._path
        shared.guard.admit(path, self._stamp)
        edits = {rule: shared.editors.edit(rule, root, path) for rule, root in self._roots.items()}
        lines = Pass(path, {rule: edit for rule, edit in edits.items() if edit})

        def approve(new: Path) -> None:
            if (lines.before.hexdigest(), lines.after.hexdigest()) != self._digests:
                raise CannotSlimError(f"{CHANGED}, or something that refers to it did")
            refuse_if_read_otherwise(path, new, shared.dependants_of(path), list(self._roots))
            shared.guard.admit(path, self._stamp)

        swap(path, self._stamp, self.room, lines, approve)
        return []


class Rewriting:
    """The kind of `RewriteRecords`."""

    rules: tuple[Rule, ...] = ()

    def __init__(self) -> None:
        self._open_files = OpenFiles()

    def plan(self, survey: Survey) -> Iterator[_Rewrite]:
        rules = {r: tool for r, tool in survey.rules.items() if isinstance(r, RewriteRecords)}
        shared, finder, editors = _Shared(survey), Roots(), Editors()
        for path in survey.files:
            roots = {r: root for r, tool in rules.items() if (root := finder.of(path, r, tool))}
            if not roots:
                continue
            survey.recognised = True
            with leaving_on_doubt(survey, path):
                stamp = Stamp(path.lstat())
                trial = _try_out(survey, path, roots, editors)
                if trial.saved.total() > 0:
                    shared.guard.admit(path, stamp)
                    _refuse_if_irreplaceable(path, stamp.status)
                    yield _Rewrite(shared, path, stamp, roots, trial)

    def compare(self, store: Store, name: str, originals: Sequence[Original]) -> Found:
        path, then = store.path(name), _only(originals).described_as(_Rewritten)
        is_file = path.is_file() and not path.is_symlink()
        now = digest_of(content_of(path)).hex() if is_file else None
        if now == then.before:
            return Found.ORIGINAL
        return Found.SLIMMED if now == then.after else Found.MOVED_ON

    def undo(self, store: Store, name: str, originals: Sequence[Original]) -> None:
        path, original = store.path(name), _only(originals)
        stamp = Stamp(path.lstat())

        def approve(new: Path) -> None:
            if self.compare(store, name, originals) is not Found.SLIMMED:
                raise CannotSlimError("its tool has written to it since")
            refuse_if_open(path, stamp.status, self._open_files)

        swap(path, stamp, original.described_as(_Rewritten).bytes, original.content(), approve)


def _only(originals: Sequence[Original]) -> Original:
    if len(originals) != 1:
        raise DamageError(f"The archive has {len(originals)} originals of one file.")
    return originals[0]


def _try_out(
    survey: Survey, path: Path, roots: dict[RewriteRecords, Path], editors: Editors
) -> Pass:
    """A finished pass with the edits of the rules that do not object to the file."""
    edits: dict[RewriteRecords, Edit] = {}
    for rule, root in roots.items():
        with leaving_on_doubt(survey, path):
            if edit := editors.edit(rule, root, path):
                edits[rule] = edit
    while edits:
        trial = Pass(path, edits)
        with leaving_on_doubt(survey, path):
            deque(trial, maxlen=0)
            return trial
        edits = {rule: edits[rule] for rule in edits if trial.objector not in (None, rule)}
    return Pass(path, {})


def _refuse_if_irreplaceable(path: Path, status: os.stat_result) -> None:
    if other_names(path, status):
        raise CannotSlimError("it has another hard link, so a rewrite would take more space")
    if sys.platform != "win32" and os.geteuid() not in (0, status.st_uid):
        raise CannotSlimError("it is another user's, and a rewrite would make it yours")
