"""Each session's tenant and idle time, for the breakdowns of those names.

Both come from the list that `sessions` prints, so they mean what `prune --where` and `--idle` do.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import Kind, parse_operand
from agentfootprint.frameworks.sessions.parts import FilePart, RowsPart, Session
from agentfootprint.measure.counters.keys import OTHERS, Cell
from agentfootprint.measure.engine.labels import age_label, label_of
from agentfootprint.measure.footprint import NO_LABEL, SHARED
from agentfootprint.measure.metrics.ledger import NO_TIME
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import File, StrPath, Tree

NO_SESSION = "(no session)"
"""The label of bytes that no listed session owns, such as indexes, free pages and settings."""

_MOST_KEYS_NAMED = 10
_DEFAULT_SCHEMA = "public"  # A table's name leaves it out.

_Key = tuple[str, str]
"""A file, database or schema, and a session's id within it. A whole file's id is empty."""


class Labels(NamedTuple):
    """One session's label on each dimension."""

    tenant: str
    idle: str


class SessionLabels:
    """Gives a cell the labels of its session."""

    def __init__(self, labels: Mapping[_Key, Labels], warnings: Sequence[str] = ()) -> None:
        self._labels = labels
        self.warnings = list(warnings)

    def of(self, cell: Cell) -> Labels:
        schema = cell.table.rpartition(".")[0] or _DEFAULT_SCHEMA
        for key in (
            (cell.file, ""),
            (f"{cell.file}#{schema}", cell.session),
            (cell.file, cell.session),
        ):
            if found := self._labels.get(key):
                return found
        label = cell.session if cell.session in (SHARED, OTHERS) else NO_SESSION
        return Labels(label, label)


def read_session_labels(
    stores: Sequence[StrPath], files: Sequence[File], settings: ScanSettings
) -> SessionLabels:
    """List the sessions of `stores`, and label them under the names that the scan gave `files`."""
    from agentfootprint.frameworks.sessions.catalog import find_sessions  # Few scans need it.

    catalog = find_sessions(*stores)
    # Rows that are still in a write-ahead log are booked under the log's name.
    names = {
        os.path.realpath(whole.file.address): [file.name for file in (whole.file, *whole.sidecars)]
        for whole in with_sidecars(files)
    }
    labels: dict[_Key, Labels] = {}
    for session in catalog.sessions:
        own = Labels(
            tenant=label_of(session.metadata.get(settings.tenant_key), NO_LABEL) or NO_LABEL,
            idle=NO_TIME if session.last is None else age_label(settings.now - session.last),
        )
        for key in _keys(session, names):
            # Where a scan cannot tell two sessions apart, neither gets the other's bytes.
            known = labels.setdefault(key, own)
            labels[key] = Labels(
                *(a if a == b else SHARED for a, b in zip(known, own, strict=True))
            )
    return SessionLabels(labels, [*catalog.warnings, *_doubts(catalog.sessions, settings)])


def stores_with_sessions(given: Iterable[StrPath | Tree]) -> list[StrPath]:
    """The same stores, if sessions can be listed in all of them."""
    stores = []
    for store in given:
        if isinstance(store, Tree) or parse_operand(store).kind is Kind.BUCKET:
            raise UsageError(
                "A breakdown by tenant or idle time needs files, folders or a database server. "
                "Sessions cannot be listed in a bucket or a snapshot."
            )
        stores.append(store)
    return stores


def _keys(session: Session, names: Mapping[str, list[str]]) -> Iterator[_Key]:
    ids = [label_of(each, NO_LABEL) for each in (session.id, *session.includes)]
    for part in session.parts:
        place = part.database if isinstance(part, RowsPart) else part.path
        if isinstance(place, Path):
            places = names.get(os.path.realpath(place), [])
        else:
            places = [place, place.rpartition("#")[0]]  # Not every server has schemas.
        own_ids = [""] if isinstance(part, FilePart) else ids
        if isinstance(part, RowsPart) and len(part.key) > 1:
            # Of a key such as an application, a user and an id, a scan goes by the last.
            own_ids = [*ids, label_of(part.key[-1], NO_LABEL)]
        yield from ((name, each) for name in places for each in own_ids)


def _doubts(sessions: Sequence[Session], settings: ScanSettings) -> Iterator[str]:
    """A warning if the breakdown is bound to say nothing."""
    keys = sorted({key for session in sessions for key in session.metadata})
    if not sessions:
        yield "No known tool's sessions are in this store, so nothing has a tenant or an idle time."
    elif "tenant" in settings.by and settings.tenant_key not in keys:
        named = ", ".join(keys[:_MOST_KEYS_NAMED]) or "none"
        more = ", and more" if len(keys) > _MOST_KEYS_NAMED else ""
        yield (
            f"No session's metadata has {settings.tenant_key!r}. "
            f"--tenant-key chooses another key. The keys are: {named}{more}."
        )
