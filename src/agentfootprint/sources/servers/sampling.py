"""What a server's view adds, so that a scan can read a sample of a large table."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar, runtime_checkable

from msgspec import Struct

from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime
from agentfootprint.sources.servers.server import ServerTable

T_contra = TypeVar("T_contra", bound=ServerTable, contravariant=True)


class RunRequest(Struct, frozen=True):
    """How much of one table to read."""

    runs: int
    run_bytes: int
    """The size to aim for. A run of large records may take several times this, to hold a few."""
    seed: int


class SampledRun(Struct):
    """Records that were drawn together: a session, a stretch of one, or neighbours in the table."""

    records: Iterable[Batch | Gap]
    """They are read before the next run is asked for."""
    weight: float
    """How many records of the table each of these stands for.

    Weight times size, summed over all runs, must estimate the size of the table's records. For a
    run that is drawn by bytes, it is the table's bytes / (the number of runs × the run's bytes).
    """
    key: str = ""
    """Equal for two draws of the same records, so that those are not mistaken for copies."""


@runtime_checkable
class SamplingView(Protocol[T_contra]):
    """A `ServerView` that can draw runs of records without reading the whole table."""

    def sample_runs(
        self, table: T_contra, limits: Limits, time: BorrowedTime | None, request: RunRequest
    ) -> Iterator[SampledRun]:
        """Runs that are drawn independently. `table.stored` grows as it does in `read_rows`."""
