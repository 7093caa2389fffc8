"""Cutting stores into scan tasks. The cuts depend on the store alone, never on the workers."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from agentfootprint.frameworks.caches import is_tool_cache
from agentfootprint.measure.engine.leftover_task import LeftoverTask
from agentfootprint.measure.engine.server_task import ServerTask
from agentfootprint.measure.engine.tasks import (
    DatabaseSlice,
    LineSpan,
    RawBytes,
    ScanTask,
    WholeFiles,
)
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.baseline import Baseline
from agentfootprint.sources.file_records import file_kind
from agentfootprint.sources.files.sidecars import FileWithSidecars, with_sidecars
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.files.tree import File, Tree
from agentfootprint.sources.inventory import Inventory, take_inventory
from agentfootprint.sources.servers.server import Server
from agentfootprint.sources.sqlite.in_tree import signature_of

_COST_OF_A_FILE = 32 << 10  # Opening one takes about as long as reading this much.


class ScanPlan(Struct):
    """What a scan will read, as tasks in the order in which their tallies merge."""

    inventory: Inventory
    tasks: list[ScanTask]
    servers: list[Server]
    """The databases with a table that counts."""


def make_plan(
    stores: Sequence[Tree | Server], baseline: Baseline | None, settings: ScanSettings
) -> ScanPlan:
    """Plan a scan. This opens files, so it runs on a worker too."""
    servers = [ServerTask.plan(store, baseline) for store in stores if isinstance(store, Server)]
    trees = [store for store in stores if not isinstance(store, Server)]
    inventory = take_inventory(trees, baseline, is_tool_cache)
    records = list(record_tasks(inventory.files, settings))
    raw = [] if settings.quick else list(_raw_tasks(inventory.files, settings.segment_bytes))
    # Each raw task goes just before the tasks that decode the same bytes, so that the
    # operating system's cache serves one of the two readings.
    by_offset = sorted([*_with_offsets(raw), *_with_offsets(records)], key=lambda pair: pair[0])
    tasks = [*servers, *(task for _, task in by_offset)]
    if baseline is None:  # It hides the unchanged files, and one of those may need the others.
        tasks += LeftoverTask.plan(inventory)
    return ScanPlan(inventory, tasks, [task.server for task in servers if not task.is_unchanged])


def _with_offsets(tasks: list[ScanTask]) -> Iterator[tuple[int, ScanTask]]:
    """Each task, after the number of bytes that those before it read."""
    offsets = accumulate((task.size for task in tasks), initial=0)
    return zip(offsets, tasks, strict=False)


def _raw_tasks(files: list[File], segment_bytes: int) -> Iterator[ScanTask]:
    """The files' bytes, end to end, cut into stretches of `segment_bytes`."""
    task, room = RawBytes([]), segment_bytes
    for file in files:
        start = file.size if is_credential_file(file.name) else 0
        while start < file.size:
            end = min(file.size, start + room)
            task.pieces.append((file, (start, end)))
            room, start = room - (end - start), end
            if not room:
                yield task
                task, room = RawBytes([]), segment_bytes
    if task.pieces:
        yield task


def record_tasks(files: list[File], settings: ScanSettings) -> Iterator[ScanTask]:
    """The tasks that decode records. Small files share a task, and large ones get several."""
    small, cost = WholeFiles([]), 0
    for whole in with_sidecars(files):
        parts = _split(whole, settings)
        if not parts:
            small.files.append(whole)
            cost += whole.size + _COST_OF_A_FILE
        if small.files and (parts or cost >= settings.part_bytes):
            yield small
            small, cost = WholeFiles([]), 0
        yield from parts
    if small.files:
        yield small


def _split(whole: FileWithSidecars, settings: ScanSettings) -> list[ScanTask]:
    """A large file's parts, or none where it has to be read whole."""
    file, step = whole.file, settings.part_bytes
    if settings.quick or file.size <= step or is_credential_file(file.name):
        return []
    try:
        kind = file_kind(file, settings.limits)
    except OSError:
        return []  # Reading it whole will report why.
    starts = range(0, file.size, step)
    if kind in ("jsonl", "text") and not whole.sidecars:
        return [LineSpan(file, kind, (start, min(start + step, file.size))) for start in starts]
    # Every part would index the whole log again, and only a lock tells whether a journal is hot.
    can_be_sliced = whole.size - file.size <= step and not any(
        sidecar.size and sidecar.name.endswith("-journal") for sidecar in whole.sidecars
    )
    if kind == "sqlite" and can_be_sliced:
        before, parts = signature_of(whole), len(starts)
        return [DatabaseSlice(whole, before, part, parts) for part in (parts, *range(parts))]
    return []
