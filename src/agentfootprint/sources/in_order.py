"""A store's records one after another, for readers that must see them in order."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import apsw

from agentfootprint.sources.bson.exports import with_exports_as_rows
from agentfootprint.sources.compact.contents import as_stock_rows
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.file_records import file_kind, read_file
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.pg_dump.files import DUMP_KINDS, is_dump, read_dump
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.servers.server import Server
from agentfootprint.sources.sql import Sql
from agentfootprint.sources.sqlite.in_tree import open_database
from agentfootprint.sources.sqlite.rows import read_rows

_ROWS_A_BATCH = 100


class LooseRows(NamedTuple):
    """Rows that have been taken out of the database called `name`."""

    name: str
    read: Callable[[Limits], Iterator[Batch | Gap]]
    """Gives all of them, table by table in order of name, as a database does."""


RecordStore = FileWithSidecars | Server | LooseRows


def records_in_order(
    store: RecordStore, allowance: Allowance, batches: int | None = None
) -> Iterator[Batch | Gap]:
    """Every record of one file or database. `batches` stops after that many of each table."""
    limits = allowance.limits
    most = batches and batches * _ROWS_A_BATCH
    if isinstance(store, LooseRows):
        yield from allowance.counting_stored(store.read(limits))
    elif isinstance(store, Server):
        with store.connect() as view:
            yield from allowance.counting_stored(view.read_in_order(limits, most))
    elif not is_credential_file(store.name):
        try:
            kind = file_kind(store.file, limits)
            if kind == "sqlite":
                allowance.add_stored(store.size)
                with open_database(store) as db:
                    skipped = TABLES if Sql(db).tables() >= TABLES else frozenset()
                    yield from read_rows(db, limits, batches=batches, skip=skipped)
                    if skipped:
                        yield from islice(as_stock_rows(Sql(db), limits, most), batches)
            elif kind in DUMP_KINDS and is_dump(store.file, limits):
                yield from read_dump(store.file, allowance, batches)
            elif kind != "binary":
                yield from islice(
                    with_exports_as_rows(read_file(store.file, kind, allowance)), batches
                )
        except (OSError, apsw.Error, UnicodeDecodeError) as error:
            yield Gap("unreadable", getattr(error, "strerror", None) or str(error), 0)
