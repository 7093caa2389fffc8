"""Loading the saved scans of one store, in the order in which they were made."""

import os
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import local_path
from agentfootprint.core.text import valid_text
from agentfootprint.core.units import plural
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.metrics.breakdown import BreakdownChoice
from agentfootprint.results.saved import load_results
from agentfootprint.results.trends.places import Places

DAY = 86_400
LAST_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
"""No later time is written as a date."""

_MOST_FILES_NAMED = 5
_HOW_TO_SAVE = "To save one: agentfootprint scan PATH --json > scans/$(date +%F).json"


class Scan(NamedTuple):
    """One scan, cut down to what a trend needs."""

    name: str
    time: float
    footprint: Footprint
    """Without its breakdown and other lists, which a year of scans would make large."""
    places: Places

    @property
    def layout(self) -> BreakdownChoice:
        """What two scans must share for their places to be the same places."""
        return BreakdownChoice.of(self.footprint)


class SavedScans(NamedTuple):
    scans: list[Scan]
    """Oldest first. There is at least one."""
    latest: Footprint
    """The last of them, whole."""
    warnings: list[str]


def as_scan(name: str, footprint: Footprint) -> Scan:
    time = footprint.parameters.get("time")
    if not (isinstance(time, int | float) and 0 < time < LAST_TIME):
        raise UsageError(f"{name} does not say when it was scanned.")
    brief = replace(footprint, breakdown=[], outline=[], findings=[], repeats=[], undecoded=[])
    return Scan(name, time, brief, Places(footprint))


def scan_files(folder: Path) -> list[Path]:
    """The JSON files in and beneath a folder, less hidden ones, which are often half written."""
    folder = local_path(folder, "The folder of saved scans")
    if not folder.is_dir():
        cause = "is not a folder of saved scans" if folder.exists() else "does not exist"
        raise UsageError(f"{folder} {cause}.")
    files = sorted(
        file
        for file in folder.rglob("*.[jJ][sS][oO][nN]")
        if file.is_file() and not any(step[0] == "." for step in file.relative_to(folder).parts)
    )
    if not files:
        raise UsageError(
            f"{folder} is not a folder that bench wrote, and holds no saved scans.\n{_HOW_TO_SAVE}"
        )
    return files


def load_scans(files: Iterable[Path]) -> SavedScans:
    """Read saved scans. Any other file gets a warning, since one night's job may have failed."""
    by_time: dict[float, Scan] = {}  # A copy of a scan counts once.
    latest: tuple[float, Footprint] | None = None
    faults = []
    for file in files:
        name = valid_text(os.fsencode(file))
        try:
            footprint = load_results(file)
            if not isinstance(footprint, Footprint):
                raise UsageError(f"{name} holds the results of another command than scan.")
            scan = as_scan(name, footprint)
        except UsageError as error:
            faults.append(str(error).partition("\n")[0])
            continue
        require_one_store([by_time.setdefault(scan.time, scan), scan])
        if latest is None or scan.time > latest[0]:
            latest = scan.time, footprint
    if latest is None:
        lines = ["No file is a saved scan.", *faults[:_MOST_FILES_NAMED], _HOW_TO_SAVE]
        raise UsageError("\n".join(lines))
    scans = [by_time[time] for time in sorted(by_time)]
    require_one_store(scans)
    warnings = [f"Left out: {fault}" for fault in faults[:_MOST_FILES_NAMED]]
    if more := len(faults[_MOST_FILES_NAMED:]):
        warnings.append(f"Left out for such reasons: {plural(more, 'more file')}.")
    return SavedScans(scans, latest[1], warnings)


def require_one_store(scans: Sequence[Scan]) -> None:
    """Refuse scans of different stores, between which any change would look like growth."""
    for earlier, later in pairwise(scans):
        before, after = earlier.footprint.sources, later.footprint.sources
        if before != after and not any(_are_alike(a, b) for a in before for b in after):
            raise UsageError(
                f"{earlier.name} is a scan of {', '.join(before)}, and {later.name} of "
                f"{', '.join(after)}. Keep each store's scans in a folder of their own."
            )


def _are_alike(source: str, other: str) -> bool:
    """Whether two names may be one store's, as "./agent/" and "/srv/agent" may."""
    steps = (
        [step for step in name.replace("\\", "/").split("/") if step not in ("", ".", "..", "~")]
        for name in (source, other)
    )
    return all(a == b for a, b in zip(*map(reversed, steps), strict=False))


def day_of(time: float) -> str:
    """A time's date in UTC, as in 2026-03-18."""
    return datetime.fromtimestamp(time, UTC).date().isoformat()
