"""Snapshots of whole files. They are unpacked, erased as a live store is, and stored again."""

import mmap
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from shlex import quote

from agentfootprint.archive.format.snapshot import SnapshotEntry
from agentfootprint.archive.rewriting import Rewriter
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.sessions.catalog import is_sqlite
from agentfootprint.frameworks.sessions.files import walk
from agentfootprint.frameworks.sessions.parts import Catalog, Session, path_of
from agentfootprint.shrink.erasing.archives.checkout import Checkout
from agentfootprint.shrink.erasing.erasure import Chosen, Effect, Erasure
from agentfootprint.shrink.erasing.live import plan_copy_erasure
from agentfootprint.shrink.erasing.receipt import Erased
from agentfootprint.shrink.removal import SessionKey
from agentfootprint.shrink.results import Left, shown
from agentfootprint.shrink.selection import Selection
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import sessions_in

_FREE_PAGE_COUNT = slice(36, 40)
"""Its place in a SQLite database's header."""
_MOST_IDS_SOUGHT = 20


class FilesSnapshot:
    """A snapshot that `archive add` made."""

    def __init__(
        self,
        repository: Repository,
        snapshot_id: str,
        place: str,
        checkout: Checkout,
        chosen: Chosen,
    ) -> None:
        self._repository, self._id, self._place = repository, snapshot_id, place
        self._checkout, self._chosen = checkout, chosen
        self._is_of_no_tool = False

    def _fill(self) -> list[Path]:
        return self._checkout.fill(self._repository.load(self._id))

    def _unpack(self) -> tuple[list[Path], Catalog]:
        roots = self._fill()
        return roots, sessions_in(Store(*roots), only_named=True) if roots else Catalog([], [])

    def _key(self, session: Session) -> SessionKey:
        """The key that it had in its store."""
        return SessionKey(session.tool, self._checkout.as_original(session.home), session.id)

    def sessions(self) -> list[Session]:
        roots, catalog = self._unpack()
        is_in_doubt = catalog.unread or self._checkout.damaged
        has_databases = any(map(is_sqlite, walk(roots, lambda _: None)))
        self._is_of_no_tool = not (catalog.sessions or is_in_doubt or has_databases)
        for session in catalog.sessions:
            session.home, session.parts = self._key(session).home, []
            session.unreadable = None  # That holds sessions back in this snapshot alone.
        return catalog.sessions

    def foresee(self, going: Collection[SessionKey], samples: set[str]) -> Effect:
        if self._is_of_no_tool:
            return Effect()
        erasures, remnants = self._plan(going)
        for erasure in erasures:
            samples.update(erasure.samples())
        return self._described([remnants, *(erasure.preview() for erasure in erasures)])

    def erase(
        self, going: Collection[SessionKey], rewriter: Rewriter
    ) -> tuple[Effect, dict[bytes, SnapshotEntry | None]]:
        erasures, remnants = self._plan(going)
        effects = [remnants, *(erasure.apply(lambda *_: None) for erasure in erasures)]
        if failures := [failure for each in effects for failure in each.failures]:
            raise FootprintError(failures[0])
        # Every database was scrubbed. One from which nothing went is to keep its bytes.
        places = {each.place.partition(", table ")[0] for part in effects for each in part.erased}
        databases = filter(is_sqlite, walk([self._checkout.top], lambda _: None))
        others = [path for path in databases if shown(str(path)) not in places]
        return self._described(effects), self._checkout.edits(rewriter, others) if places else {}

    def _plan(self, going: Collection[SessionKey]) -> tuple[list[Erasure], Effect]:
        """The erasures of the unpacked copy, and the remnants that their scrubbing will remove."""
        roots, catalog = self._unpack()
        leaving = [each for each in catalog.sessions if self._key(each) in going]
        staying = {each.id for each in catalog.sessions if self._key(each) not in going}
        ids = self._ids(going) - staying
        chosen = replace(self._chosen, selection=Selection(), ids=ids, spared=frozenset(staying))
        erasures: list[Erasure] = [plan_copy_erasure(Store(*roots), chosen)] if roots else []
        # An id that a staying session has too is erased only from its own database or folder.
        for home in sorted({each.home for each in leaving if each.home and each.id in staying}):
            own = frozenset(each.id for each in leaving if each.home == home) & staying
            erasures.append(plan_copy_erasure(Store(home), Chosen(Selection(), own)))
        edited = {path_of(part) for session in leaving for part in session.parts}
        remnants = [
            Erased(place=str(path), what="remnant", count=1)
            for path in sorted(map(Path, catalog.databases))
            if path not in edited and _has_remnants(path, ids)
        ]
        return erasures, Effect(erased=remnants)

    def _ids(self, going: Collection[SessionKey]) -> frozenset[str]:
        return (self._chosen.ids - self._chosen.spared).union(key.id for key in going)

    def _described(self, effects: Iterable[Effect]) -> Effect:
        """What happens to the unpacked copy, in the terms of the snapshot."""
        total, original = Effect(), self._checkout.as_original
        for effect in effects:
            total.sessions += effect.sessions
            total.namespaces += effect.namespaces
            total.erased += (
                Erased(place=self._within(each.place), what=each.what, count=each.count)
                for each in effect.erased
            )
            total.left += (self._remaining(each.name, original(each.why)) for each in effect.left)
        total.left += (
            self._remaining(entry.name, "it is damaged, so what it holds is not known")
            for entry in self._checkout.damaged
        )
        return total

    def _within(self, name: str) -> str:
        return shown(f"{self._place}, {self._checkout.as_original(name)}")

    def _remaining(self, name: str, why: str) -> Left:
        return Left(self._within(name), f"{why}. {forgetting(self._repository, self._id)}")


def forgetting(repository: Repository, snapshot_id: str) -> str:
    """The way to be rid of a copy that cannot be taken out of its snapshot."""
    location = quote(repository.backend.location)
    return (
        f"To drop the whole snapshot, run `agentfootprint archive forget {location} "
        f"{snapshot_id}`, and then erase again"
    )


def _has_remnants(database: Path, ids: Collection[str]) -> bool:
    """Whether its free pages or its log may still hold a session that was deleted from it."""
    with database.open("rb") as file:
        has_free_pages = any(file.read(100)[_FREE_PAGE_COUNT])
    logs = [Path(f"{database}{suffix}") for suffix in ("-wal", "-journal")]
    logs = [log for log in logs if log.exists() and log.stat().st_size]
    if not (has_free_pages or logs):
        return False
    # With many ids, scrubbing is quicker than looking.
    return len(ids) > _MOST_IDS_SOUGHT or any(_names(path, ids) for path in (database, *logs))


def _names(path: Path, ids: Collection[str]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(each.encode(errors="surrogateescape")) >= 0 for each in ids)
