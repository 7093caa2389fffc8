"""One archive's erasure: rewrite each snapshot that holds a chosen session, and purge the packs."""

import logging
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from shlex import quote
from typing import Protocol

from agentfootprint.archive.api import Archive, folder_of, repository_of
from agentfootprint.archive.chunks.packs import origin_of
from agentfootprint.archive.format.snapshot import SnapshotEntry
from agentfootprint.archive.repairing.losses import Losses
from agentfootprint.archive.repairing.set_aside import list_set_aside
from agentfootprint.archive.rewriting import Rewriter, rewriting, successors_in
from agentfootprint.archive.storage.backends import NoRoomError
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.erasing.archives.checkout import Checkout
from agentfootprint.shrink.erasing.archives.choosing import choose
from agentfootprint.shrink.erasing.archives.pruned import PrunedSnapshot
from agentfootprint.shrink.erasing.archives.slimmed import SlimSnapshot
from agentfootprint.shrink.erasing.archives.whole_files import FilesSnapshot, forgetting
from agentfootprint.shrink.erasing.erasure import Chosen, Effect, Erasure
from agentfootprint.shrink.removal import SessionKey
from agentfootprint.shrink.results import Left, cause_of, shown

_log = logging.getLogger(__name__)

_PACK_BYTES = 35 << 20
_REWRITTEN = (
    "A rewritten snapshot keeps its time, and stays an only copy if it was one. It gets a new id, "
    "and its old id then restores all that was not erased."
)
_VERSIONS = (
    "If the bucket of {} keeps versions, replicas or deleted objects, those still have the old "
    "snapshots and packs."
)


class _Snapshot(Protocol):
    """A snapshot of some kind, as far as erasing goes."""

    def sessions(self) -> list[Session]:
        """Those that it holds, without their parts. It is asked first."""

    def foresee(self, going: Collection[SessionKey], samples: set[str]) -> Effect:
        """What would go from it. Texts of that are added to `samples`."""

    def erase(
        self, going: Collection[SessionKey], rewriter: Rewriter
    ) -> tuple[Effect, dict[bytes, SnapshotEntry | None]]:
        """Store its files as they are without the sessions, and give the edits to make."""


def plan_archive_erasure(archive: Archive, chosen: Chosen) -> Erasure:
    """Plan to erase sessions from every snapshot of an archive. The archive is only read."""
    return _ArchiveErasure(archive, chosen)


class _ArchiveErasure:
    def __init__(self, archive: Archive, chosen: Chosen) -> None:
        self._repository, self._chosen = repository_of(archive), chosen
        self._location = self._repository.backend.location
        self._checkout = Checkout(self._repository)
        self._samples: set[str] = set()
        size = self._repository.size()
        self._known = Effect(before=size, after=size)
        """What holds for the plan and for the result alike."""
        if folder_of(archive) is None:
            self._known.out_of_reach.append(_VERSIONS.format(self._location))
        with self._checkout:
            self._plan()

    def _plan(self) -> None:
        snapshots, copies, failed = {}, [], Effect()
        for snapshot_id in self._oldest_first():
            _log.info("Looking for sessions in snapshot %s.", snapshot_id)
            with self._naming_failure(snapshot_id, failed):
                snapshot = self._open(snapshot_id)
                copies += snapshot.sessions()
                snapshots[snapshot_id] = snapshot
        self._going = choose(copies, self._chosen, self._known)
        self._foreseen = effect = deepcopy(self._known)
        effect.left += failed.left
        self._clean: set[str] = set()
        """The snapshots that were seen to hold nothing that goes."""
        for snapshot_id, snapshot in snapshots.items():
            with self._naming_failure(snapshot_id, effect):
                part = snapshot.foresee(self._going, self._samples)
                _add(effect, part)
                if not (part.erased or part.left):
                    self._clean.add(snapshot_id)
        if effect.erased:
            effect.room = min(effect.before, _PACK_BYTES)
            effect.notes.append(_REWRITTEN)
        if set_aside := self._set_aside():
            needed = {origin for origin, _ in Losses(self._repository).all_lacking()}
            self._name_set_aside([name for name in set_aside if origin_of(name) in needed], effect)

    def preview(self) -> Effect:
        return deepcopy(self._foreseen)

    def samples(self) -> Iterable[str]:
        return self._samples

    def apply(self, progress: Progress) -> Effect:
        effect, replaced = deepcopy(self._known), Effect()
        try:
            with self._checkout, rewriting(self._repository) as rewriter:
                self._replace_snapshots(rewriter, replaced, progress)
                progress("Rewriting packs", 0, 1)
                rewriter.finish()
        except (OSError, FootprintError) as error:
            effect.left += replaced.left
            effect.left.append(Left(self._location, "its erasure did not finish"))
            effect.failures.append(f"{cause_of(error)}. The same command finishes the erasure.")
        else:
            _add(effect, replaced)
            effect.notes += [_REWRITTEN] if effect.erased else []
            self._name_set_aside(self._set_aside(), effect)
        effect.after = self._repository.size()
        return effect

    def _replace_snapshots(self, rewriter: Rewriter, effect: Effect, progress: Progress) -> None:
        """Those that were added since the plan are edited too."""
        passed_over = self._clean | successors_in(self._repository).keys()
        waiting = [each for each in self._oldest_first() if each not in passed_over]
        for done, snapshot_id in enumerate(waiting):
            progress("Rewriting snapshots", done, len(waiting))
            edits: dict[bytes, SnapshotEntry | None] = {}
            with self._naming_failure(snapshot_id, effect):
                part, edits = self._open(snapshot_id).erase(self._going, rewriter)
                _add(effect, part)
            if edits:
                successor = rewriter.replace(snapshot_id, edits)
                fate = f"is now {successor}" if successor else "held nothing else, and is gone"
                effect.notes.append(f"Snapshot {snapshot_id} of {self._location} {fate}.")

    def _oldest_first(self) -> list[str]:
        def time_of(snapshot_id: str) -> int:
            try:
                return self._repository.head(snapshot_id).time_ns
            except DamageError:  # It is named when it is opened.
                return 0

        return sorted(self._repository.snapshot_ids(), key=time_of)

    def _open(self, snapshot_id: str) -> _Snapshot:
        made_by, place = self._repository.head(snapshot_id).made_by, self._place(snapshot_id)
        if made_by == "prune":
            return PrunedSnapshot(self._repository, snapshot_id, place)
        if made_by not in ("", "slim"):
            raise FootprintError(f"This release does not know the snapshots of `{made_by}`.")
        kind = SlimSnapshot if made_by else FilesSnapshot
        return kind(self._repository, snapshot_id, place, self._checkout, self._chosen)

    def _place(self, snapshot_id: str) -> str:
        return f"{self._location}, snapshot {snapshot_id}"

    @contextmanager
    def _naming_failure(self, snapshot_id: str, effect: Effect) -> Iterator[None]:
        """A snapshot that cannot be read or edited stays as it is, and the others go on."""
        try:
            yield
        except NoRoomError:
            raise
        except (OSError, FootprintError) as error:
            cause = self._checkout.as_original(cause_of(error))
            if isinstance(error, OSError):
                cause += f", while it was unpacked in {tempfile.gettempdir()} (see TMPDIR)"
            why = f"it cannot be rewritten: {cause}. {forgetting(self._repository, snapshot_id)}"
            effect.left.append(Left(self._place(snapshot_id), why))

    def _set_aside(self) -> list[str]:
        """An empty one only stands for a pack that was missing."""
        return [name for name, size in list_set_aside(self._repository.backend).items() if size]

    def _name_set_aside(self, names: list[str], effect: Effect) -> None:
        why = (
            "`repair` set this pack aside, it may hold a copy, and a damaged snapshot still needs "
            "it. Add again or forget what `agentfootprint archive repair "
            f"{quote(self._location)}` names, and then erase again"
        )
        effect.left += (Left(f"{self._location}/{name}", why) for name in sorted(names))


def _add(total: Effect, part: Effect) -> None:
    total.sessions = sorted({*total.sessions, *map(shown, part.sessions)})
    total.namespaces = sorted({*total.namespaces, *part.namespaces})
    total.erased += part.erased
    total.left += part.left
    total.notes += part.notes
    total.warnings += part.warnings
