"""The erasure of one store's keys: a search says where they are, and each place is rewritten."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from agentfootprint.archive.storage.paths import shown
from agentfootprint.core.errors import FootprintError
from agentfootprint.measure.credentials.masked_names import mask_names
from agentfootprint.measure.search.results import Match
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.erasing.credentials.cells import CellKeys, PostgresKeys, SqliteKeys
from agentfootprint.shrink.erasing.credentials.compact import CompactKeys
from agentfootprint.shrink.erasing.credentials.encoders import UnreachableError
from agentfootprint.shrink.erasing.credentials.files import FileKeys
from agentfootprint.shrink.erasing.credentials.layers import UNKNOWN_FORMAT, Findings
from agentfootprint.shrink.erasing.credentials.sparing import Sparing
from agentfootprint.shrink.erasing.erasure import Effect
from agentfootprint.shrink.erasing.receipt import Erased
from agentfootprint.shrink.erasing.scrubbing import scrub_database
from agentfootprint.shrink.erasing.searching import add_unsearched
from agentfootprint.shrink.finding.api import find
from agentfootprint.shrink.holders.rows.database import Database, LockedError, RefusedError
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.results import Left
from agentfootprint.shrink.slimming.files.swapping import clear_debris, is_debris
from agentfootprint.shrink.store import Store
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.decode.containers import container_kind
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import File, Folder
from agentfootprint.sources.servers.postgres.address import parse_address
from agentfootprint.sources.sqlite.full_text import COPY_OF_TEXT

ROTATE = (
    "Rotate every key that was stored, replaced or not: it has been on disk, and probably in "
    "requests to a model. A running agent that has one in memory can store it again."
)


class Rewriter(Protocol):
    """The keys in a file or in some tables. Findings are by table, which is empty for a file."""

    findings: dict[str, Findings]
    """What `rewrite` would do."""

    def rewrite(self) -> dict[str, Findings]: ...


@dataclass
class _Target:
    """A file, a SQLite database or a PostgreSQL schema in which the search saw keys."""

    name: str
    matches: list[Match] = field(default_factory=list)
    path: Path | None = None
    is_sqlite: bool = False
    rewriters: list[Rewriter] = field(default_factory=list)


class CredentialErasure:
    """The planned replacement of the keys in some files and folders, or at a PostgreSQL `url`."""

    def __init__(
        self, roots: list[Path], quiet_for: timedelta, url: str | None = None, *, isolate: bool
    ) -> None:
        self._roots, self._quiet_for, self._isolate = roots, quiet_for, isolate
        self._known = Effect(notes=[ROTATE])
        """What holds whether or not anything is changed: the size, and what must stay."""
        self._debris: list[Path] = []
        """The copies that a killed run has left, which may have keys."""
        self._targets: list[_Target] = []
        if url:
            self._plan_server(url)
        sparing = Sparing(quiet_for)
        for root in roots:
            for target in self._files_with_keys(root):
                self._survey(target, lambda each: _file_rewriters(each, sparing))

    def preview(self) -> Effect:
        effect = deepcopy(self._known)
        for target in self._targets:
            for rewriter in target.rewriters:
                _report(effect, target, rewriter.findings)
            _report_remnants(effect, target)
            if target.path:
                effect.room = max(effect.room, target.path.stat().st_size)
        return effect

    def samples(self) -> Iterable[str]:
        every = (f for t in self._targets for r in t.rewriters for f in r.findings.values())
        return {key.decode() for findings in every for _, key in findings.replaced}

    def apply(self, progress: Progress) -> Effect:
        effect, sparing = deepcopy(self._known), Sparing(self._quiet_for)
        for path in self._debris:
            clear_debris(path)
        for done, target in enumerate(self._targets):
            progress("Replacing keys", done, len(self._targets))
            try:
                _apply(effect, target, sparing)
            except (UnreachableError, LockedError, RefusedError) as reason:
                effect.left.append(_left(target.name, str(reason)))
            except (FootprintError, OSError) as error:
                cause = str(getattr(error, "strerror", None) or error).rstrip(".")
                effect.failures.append(mask_names(f"{target.name} may keep its keys: {cause}."))
        effect.after = sum(map(_size_of, self._roots))
        return effect

    def _search(self, store: str | Path) -> list[Match]:
        found = find(store, credentials=True, isolate=self._isolate)
        add_unsearched(found, self._known)
        return found.matches

    def _survey(self, target: _Target, rewriters: Callable[[_Target], Iterator[Rewriter]]) -> None:
        """Plan a target, and name what the search saw there and no rewriter does."""
        try:
            target.rewriters = list(rewriters(target))
        except (UnreachableError, FootprintError, OSError) as reason:
            self._known.left.append(_left(target.name, str(reason).rstrip(".")))
            return
        self._targets.append(target)
        findings = (item for rewriter in target.rewriters for item in rewriter.findings.items())
        seen = {table for table, each in findings if each.replaced or each.left}
        if any(isinstance(rewriter, CompactKeys) for rewriter in target.rewriters):
            seen |= {*TABLES, "checkpoints", "writes"}  # A search gives whole values stock names.
        for table in sorted(_tables_of(target)):
            if not seen & {table, table + COPY_OF_TEXT, ""}:
                self._known.left.append(_left(_place(target, table), UNKNOWN_FORMAT))

    def _files_with_keys(self, root: Path) -> Iterable[_Target]:
        matches = self._search(root)
        files = [each for each in Folder(root).files() if isinstance(each, File)]
        self._known.before += sum(file.size for file in files)
        self._known.after = self._known.before
        self._debris += filter(is_debris, (Path(file.address) for file in files))
        owners = _owners(files) if matches else {}
        targets: dict[Path, _Target] = {}
        for match in matches:
            if match.area == "name":
                self._known.left.append(_left(match.place, "other things may refer to the name"))
                continue
            for path in owners.get(match.file, ()):
                targets.setdefault(path, _Target(shown(path), path=path)).matches.append(match)
        return targets.values()

    def _plan_server(self, url: str) -> None:
        # Imported only here, because psycopg is an optional extra.
        from agentfootprint.shrink.holders.rows.postgres_database import PostgresDatabase

        address, by_schema = parse_address(url), defaultdict(list)
        for match in self._search(url):
            schema, _, match.table = match.table.rpartition(".")
            by_schema[schema or "public"].append(match)
        for schema, matches in by_schema.items():
            database = PostgresDatabase(address, schema)
            rewriters = _table_rewriters(database, schema, PostgresKeys)
            self._survey(_Target(f"{address.name}, schema {schema}", matches), rewriters)


def plan_credential_erasure(
    store: Store, quiet_for: timedelta, *, isolate: bool
) -> CredentialErasure:
    """Find the keys in a store, and work out which can be replaced. It changes nothing."""
    url = store.address.reveal() if store.address else None
    return CredentialErasure(store.paths, quiet_for, url, isolate=isolate)


def _owners(files: list[File]) -> dict[str, list[Path]]:
    """By a search's name for a file, the files to rewrite: its database, or all its hard links.

    A search masks the keys in names, and reads only one of the links.
    """
    links: dict[object, list[Path]] = defaultdict(list)
    owners: dict[str, list[Path]] = {}
    for unit in with_sidecars(files):
        paths = links[unit.file.identity or unit.file.address]
        if not is_debris(path := Path(unit.file.address)):
            paths.append(path)
        owners |= {mask_names(file.name): paths for file in (unit.file, *unit.sidecars)}
    return owners


def _file_rewriters(target: _Target, sparing: Sparing) -> Iterator[Rewriter]:
    assert target.path
    if reason := sparing.of_any_file(target.path):
        raise UnreachableError(reason)
    with target.path.open("rb") as file:
        target.is_sqlite = container_kind(file.read(16)) == "sqlite"
    if target.is_sqlite:
        yield from _table_rewriters(SqliteDatabase(target.path), "", SqliteKeys)(target)
    elif reason := sparing.of_plain_file(target.path):
        raise UnreachableError(reason)
    else:
        yield FileKeys(target.path)


def _table_rewriters(
    database: Database, schema: str, cells: type[CellKeys]
) -> Callable[[_Target], Iterator[Rewriter]]:
    def rewriters(target: _Target) -> Iterator[Rewriter]:
        with closing(database), database.reading() as sql:
            is_compact = sql.tables() >= TABLES
        if is_compact:
            yield CompactKeys(database, schema)
        yield cells(database, _tables_of(target) - TABLES)

    return rewriters


def _apply(effect: Effect, target: _Target, sparing: Sparing) -> None:
    if target.path and not target.is_sqlite and (reason := sparing.of_plain_file(target.path)):
        raise UnreachableError(reason)
    for rewriter in target.rewriters:
        _report(effect, target, rewriter.rewrite())
    if target.path and target.is_sqlite:
        reasons = scrub_database(target.path)
        effect.left += (_left(target.name, reason) for reason in reasons)
        if not reasons:
            _report_remnants(effect, target)


def _tables_of(target: _Target) -> set[str]:
    return {match.table for match in target.matches if match.area == "content"}


def _report(effect: Effect, target: _Target, by_table: dict[str, Findings]) -> None:
    for table, findings in by_table.items():
        place = mask_names(_place(target, table))
        kinds: Counter[str] = Counter()
        for (kind, _), count in findings.replaced.items():
            kinds[kind] += count
        effect.erased += (Erased(place=place, what=k, count=n) for k, n in sorted(kinds.items()))
        effect.left += (_left(place, reason) for reason in sorted(findings.left))


def _report_remnants(effect: Effect, target: _Target) -> None:
    if count := sum(match.count for match in target.matches if match.area == "remnant"):
        place = mask_names(f"{target.name}, outside its rows")
        effect.erased.append(Erased(place=place, what="key", count=count))


def _place(target: _Target, table: str) -> str:
    return f"{target.name}, table {table}" if table else target.name


def _left(place: str, why: str) -> Left:
    return mask_names(Left(place, why))


def _size_of(root: Path) -> int:
    return sum(each.size for each in Folder(root).files() if isinstance(each, File))
