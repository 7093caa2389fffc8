"""A store's records one after another, for readers that must see them in order."""

from collections.abc import Iterator
from itertools import islice

import apsw

from agentfootprint.sources.files import Unit, file_kind, read_file
from agentfootprint.sources.postgres.address import Address
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.special_files import is_credential
from agentfootprint.sources.sqlite.in_tree import open_database
from agentfootprint.sources.sqlite.rows import read_rows


def records_in_order(
    store: Unit | Address, limits: Limits, batches: int | None = None
) -> Iterator[Batch | Gap]:
    """`batches` stops after that many of each file or table."""
    if isinstance(store, Address):
        from agentfootprint.sources.postgres import tables  # Its driver is an extra.

        with tables.connect(store) as server:
            for table in tables.list_tables(server):
                yield from tables.read_rows(server, table, limits, batches and batches * 100)
    elif not (is_credential(store.name)):
        try:
            kind = file_kind(store.file, limits)
            if kind == "sqlite":
                with open_database(store) as db:
                    yield from read_rows(db, limits, batches=batches)
            elif kind != "binary":
                yield from islice(read_file(store.file, kind, limits), batches)
        except (OSError, apsw.Error, UnicodeDecodeError) as error:
            yield Gap("unreadable", getattr(error, "strerror", None) or str(error), 0)
