"""The task that reads a PostgreSQL database."""

from msgspec import Struct

from agentfootprint.measure.footprint import Database
from agentfootprint.measure.meter import RecordMeter
from agentfootprint.measure.settings import Settings
from agentfootprint.measure.tally import Tally
from agentfootprint.sources.postgres import tables
from agentfootprint.sources.postgres.address import Address
from agentfootprint.sources.records import Pages


class Server(Struct):
    address: Address
    size: int

    @classmethod
    def plan(cls, address: Address) -> "Server":
        """Connects, so that a wrong URL is reported before any long work begins."""
        with tables.connect(address) as db:
            return cls(address, sum(table.on_disk for table in tables.list_tables(db)))

    def run(self, tally: Tally, settings: Settings) -> None:
        name = self.address.name
        meter, found = RecordMeter(tally, settings, name, settings.now), []
        with tables.connect(self.address) as db:
            for table in tables.list_tables(db):
                meter.note_table(table.name, table.columns)
                sizes = Database(table.name, None, None, table.on_disk, table.indexes, None)
                if not settings.quick:
                    before, rows_before = tally.record_bytes.total(), tally.records.total()
                    meter.measure(tables.read_rows(db, table, settings.limits))
                    if not any(
                        g.reason == "unreadable" and g.table == table.name for g in tally.gap_counts
                    ):
                        sizes.logical = tally.record_bytes.total() - before
                        sizes.rows, sizes.stored = tally.records.total() - rows_before, table.stored
                found.append(sizes)
        on_disk = {table.name: table.on_disk for table in found}
        tally.pages[name] = Pages(on_disk, 0, sum(on_disk.values()))
        tally.databases.append(
            Database(
                name,
                logical=_sum([table.logical for table in found]),
                stored=_sum([table.stored for table in found]),
                on_disk=sum(on_disk.values()),
                indexes=sum(table.indexes for table in found),
                rows=_sum([table.rows for table in found]),
                tables=found,
            )
        )


def _sum(figures: list[int | None]) -> int | None:
    return None if None in figures else sum(filter(None, figures))
