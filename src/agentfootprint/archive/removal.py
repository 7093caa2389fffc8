"""Removing sources: the one step that could lose data, so every doubt keeps the file."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil

from agentfootprint.archive.packs import Packs
from agentfootprint.archive.results import Added, Meter, Note
from agentfootprint.archive.segments import read_file
from agentfootprint.archive.snapshot import Entry
from agentfootprint.archive.survey import Source, look_at, newest, state, status_of
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.sources import windows

_FRESH_SECONDS = 2


class OpenFiles:
    """The files that processes have open, as far as this user may see.

    They are known by identity: one may be open through a hard link, or in other letter case.
    """

    def __init__(
        self, processes: Callable[[], Iterable[psutil.Process]] = psutil.process_iter
    ) -> None:
        self._processes = processes
        self._identities: set[tuple[int, int]] = set()
        self._listed = float("-inf")

    def include(self, unit: list[Source]) -> bool:
        if sys.platform == "win32":  # There psutil misses files, and can hang.
            return any(windows.is_open(source.path) for source in unit)
        if time.monotonic() - self._listed > _FRESH_SECONDS:
            self._identities = {(status.st_dev, status.st_ino) for status in self._list()}
            self._listed = time.monotonic()
        return any((s.status.st_dev, s.status.st_ino) in self._identities for s in unit)

    def _list(self) -> Iterator[os.stat_result]:
        for process in self._processes():
            with suppress(psutil.Error, OSError):  # macOS raises either for one that is ending.
                yield from filter(None, (status_of(Path(f.path)) for f in process.open_files()))


def reason_to_keep(unit: list[Source], quiet_for: timedelta, open_files: OpenFiles) -> str | None:
    if time.time() - newest(unit) < quiet_for.total_seconds():
        return "it was written recently"
    return "it is open" if open_files.include(unit) else None


def remove_sources(
    units: list[list[Source]], entries: list[Entry], packs: Packs, meter: Meter, added: Added
) -> None:
    """`entries` and `packs` must be freshly read from the repository."""
    by_path, open_files = {entry.path: entry for entry in entries}, OpenFiles()
    for unit in units:
        try:
            for source in unit:
                entry = by_path[source.name]
                for data in read_file(packs, by_path.get(entry.target, entry)):
                    meter.advance(len(data))
            if open_files.include(unit):
                added.kept.append(Note(unit[0].shown, "it is open"))
            elif not _is_unchanged(unit):
                added.kept.append(Note(unit[0].shown, "it changed after it was read"))
            else:
                # The database first: one left without its log would look whole, and not be.
                for source in unit:
                    windows.make_removable(source.path)
                    source.path.unlink()
                    added.removed.append(source.shown)
                    added.removed_bytes += by_path[source.name].size
        except DamageError as error:
            added.warnings.append(
                f"{unit[0].shown} was kept, as its copy does not read back: {error}."
            )
        except FootprintError as error:  # What is removed by now must still be reported.
            added.warnings.append(f"{error} No more sources were removed.")
            return
        except OSError as error:
            added.warnings.append(f"Could not remove {unit[0].shown}: {error.strerror}.")


def _is_unchanged(unit: list[Source]) -> bool:
    now = look_at(unit[0].path, unit[0].name)
    # A program can set mtime back, but not ctime. Removing another link changes ctime too.
    return state(now) == state(unit) and all(
        old.status.st_nlink > 1 or old.status.st_ctime_ns == new.status.st_ctime_ns
        for old, new in zip(unit, now, strict=True)
    )
