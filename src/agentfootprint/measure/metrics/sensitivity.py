"""How much the paper's duplication depends on the two sizes that its method had to choose."""

from collections.abc import Iterable, Iterator

from agentfootprint.core.operands import one_or_many
from agentfootprint.frameworks.caches import is_tool_cache
from agentfootprint.measure.counters.fingerprints import Fingerprints
from agentfootprint.measure.counters.paper_cuts import (
    AVERAGE_CHUNK_BYTES,
    IGNORED_CELL_BYTES,
    PaperChunker,
)
from agentfootprint.sources.baseline import Baseline
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import StrPath, folders
from agentfootprint.sources.in_order import records_in_order
from agentfootprint.sources.inventory import take_inventory
from agentfootprint.sources.records import Batch, Limits

_VARIATIONS = {
    **{f"cells over {size} B": (size, AVERAGE_CHUNK_BYTES) for size in (0, 32, 64, 128)},
    **{f"chunks of {size} KiB": (IGNORED_CELL_BYTES, size << 10) for size in (1, 2, 4, 8, 16)},
}
"""For each, the size up to which cells and lines are left out, and the average chunk."""


def stream_sensitivity(
    paths: StrPath | Iterable[StrPath], baseline: Baseline | None = None
) -> dict[str, float | None]:
    """Stream duplication under each variation, over the files that hold records.

    It opens the files in this process. With a `baseline`, only new and changed files count.
    """
    counters = {sizes: Fingerprints() for sizes in _VARIATIONS.values()}
    for cells in _cells_and_lines(paths, baseline):
        for (too_short, average), counter in counters.items():
            long = [cell for cell in cells if len(cell) > too_short]
            counter.add_values(long, PaperChunker(average))
    return {name: _duplication(counters[sizes]) for name, sizes in _VARIATIONS.items()}


def _cells_and_lines(
    paths: StrPath | Iterable[StrPath], baseline: Baseline | None
) -> Iterator[list[bytes]]:
    inventory = take_inventory(folders(one_or_many(paths)), baseline, is_tool_cache)
    for file in with_sidecars(inventory.files):
        for batch in records_in_order(file, Allowance(Limits())):
            if isinstance(batch, Batch):
                yield batch.cells_or_lines


def _duplication(chunks: Fingerprints) -> float | None:
    distinct, _ = chunks.unique()
    return chunks.total / distinct if distinct else None
