"""A trial's retained files, through the archive and back."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from agentfootprint.archive.api import Archive
from agentfootprint.bench.folders import TrialFolder
from agentfootprint.bench.results import TrialFailedError
from agentfootprint.frameworks.caches import is_tool_cache
from agentfootprint.measure.footprint import Reconstructability
from agentfootprint.measure.scan import scan
from agentfootprint.sources.baseline import Baseline
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES, Folder
from agentfootprint.sources.inventory import take_inventory

LEVEL = 19


def archive_store(folder: TrialFolder, baseline: Baseline | None) -> int | None:
    """Archive the retained files, and return the repository's size, or None if there are none."""
    files = _retained_files(folder, baseline)
    return _archive_files(folder, files, folder.archive).list().stored_bytes if files else None


def assess_restored(
    folder: TrialFolder, artifacts: Iterable[Path], requests: Path | None
) -> Reconstructability:
    """Restore the trial's archive to a temporary folder, and score reconstructability there."""
    with TemporaryDirectory(dir=folder.path) as scratch:
        _restore_latest(Archive(folder.archive), Path(scratch))
        root = Path(scratch, folder.sandbox.root.name)
        moved = [root / path.relative_to(folder.sandbox.root) for path in artifacts]
        found = scan(root, artifacts=moved, requests=requests, jobs=1, isolate=False)
    return found.reconstructability


def replace_with_restored(folder: TrialFolder, baseline: Baseline | None) -> None:
    """Archive the retained files, delete them and restore them in place.

    It uses a temporary repository, so that the trial's own holds only the final store.
    """
    if not (files := _retained_files(folder, baseline)):
        return
    with TemporaryDirectory(dir=folder.path) as scratch:
        archive = _archive_files(folder, files, Path(scratch, "archive"))
        for path in files:
            path.unlink()
        _restore_latest(archive, folder.path)


def _retained_files(folder: TrialFolder, baseline: Baseline | None) -> list[Path]:
    inventory = take_inventory([Folder(folder.sandbox.root)], baseline, is_tool_cache)
    for entry in inventory.unreadable:
        raise TrialFailedError("measurement", f"Cannot archive {entry.name}: {entry.cause}.")
    # A database is restored only together with its sidecars, changed or not.
    paths = {
        Path(file.address + suffix)
        for file in inventory.files
        for suffix in ("", *SIDECAR_SUFFIXES)
    }
    return sorted(paths.intersection(folder.sandbox.root.resolve().rglob("*")))


def _archive_files(folder: TrialFolder, files: list[Path], repository: Path) -> Archive:
    """Add these files of the sandbox to the archive at `repository`.

    The archive takes whole folders, so the chosen files are copied to one of their own.
    """
    archive, root = Archive(repository), folder.sandbox.root
    with TemporaryDirectory(dir=folder.path) as scratch:
        chosen = Path(scratch, root.name)
        for path in files:
            copy = chosen / path.relative_to(root.resolve())
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy, follow_symlinks=False)
        for warning in archive.add(chosen, level=LEVEL).warnings:
            raise TrialFailedError("measurement", f"Its store was archived in part. {warning}")
    return archive


def _restore_latest(archive: Archive, to: Path) -> None:
    restored = archive.restore("latest", to)
    for note in restored.damaged + restored.failed:
        raise TrialFailedError("measurement", f"Cannot restore {note.path}: {note.reason}.")
