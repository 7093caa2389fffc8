"""A snapshot's files in a scratch folder, where the code for live stores can work on them."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Self

import psutil
from blake3 import blake3
from msgspec.structs import replace

from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.chunks.segments import read_file
from agentfootprint.archive.format.snapshot import SEGMENT_BYTES, Snapshot, SnapshotEntry, as_text
from agentfootprint.archive.restoring.plan import check_listing
from agentfootprint.archive.rewriting import Rewriter
from agentfootprint.archive.storage.paths import status_of
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES

_PREFIX = "agentfootprint-erase-"
_SCRATCH = re.compile(rf"{_PREFIX}(\d+)-\w+")


class Checkout:
    """One snapshot at a time, in a private folder that lasts for a `with` block.

    Each file lies under the folder at its original path, by which the tools' rules know it. No
    symbolic link is made, since one could lead to a live store. What two snapshots share is
    written once.
    """

    def __init__(self, repository: Repository) -> None:
        self.damaged: list[SnapshotEntry] = []
        """The files of the present snapshot that cannot be read, and are left out."""
        self._repository = repository
        self._entries: dict[Path, SnapshotEntry] = {}
        """By where each lies or would lie. A hard link has the content of its file."""
        self._written: dict[Path, tuple[object, ...]] = {}

    def __enter__(self) -> Self:
        _delete_abandoned()
        self.top = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")).resolve()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.top)

    def fill(self, snapshot: Snapshot, origins: Mapping[bytes, str] | None = None) -> list[Path]:
        """Make the folder hold this snapshot, and give the places of its sources.

        Args:
            origins: Where each path that is wanted came from. What lies beneath comes with it.
        """
        check_listing(snapshot.entries)
        origins = _origins_of(snapshot) if origins is None else origins
        roots = {path: self.place_of(origin) for path, origin in origins.items()}
        self._entries, self.damaged = dict(_placed(snapshot.entries, roots)), []
        self._clear_the_rest()
        packs = Packs(self._repository)
        for path, entry in self._entries.items():
            if entry.kind == "folder":
                path.mkdir(parents=True, exist_ok=True)
            elif entry.kind == "file" and path not in self._written:
                self._write(packs, path, entry)
        self._leave_out_damaged()
        return [root for root in roots.values() if root.exists()]

    def place_of(self, origin: str) -> Path:
        """Where a path of any system lies here."""
        names = re.split(r"[/\\]", origin.replace(":\\", "\\"))
        return self.top.joinpath(*(name for name in names if name != ".."))

    def as_original(self, text: str) -> str:
        """A path or a sentence, with the paths in it as they were in the store."""
        return text.replace(str(self.top), "")

    def edits(
        self, rewriter: Rewriter, besides: Iterable[Path] = ()
    ) -> dict[bytes, SnapshotEntry | None]:
        """Store the files that have changed since `fill`, and say which those are and what went.

        Args:
            besides: Databases that stay as the snapshot has them, with their sidecars.
        """
        unedited = {Path(f"{each}{end}") for each in besides for end in ("", *SIDECAR_SUFFIXES)}
        for path in self._files():
            is_log = path.name.endswith(("-wal", "-journal")) and path.stat().st_size
            if is_log and path not in self._entries:
                raise FootprintError(f"{path} holds changes that are not in its database.")
        edits: dict[bytes, SnapshotEntry | None] = {}
        for path, entry in self._entries.items():
            if path in unedited:
                continue
            if entry.kind == "symlink":
                target = Path(os.path.normpath(self._linked_to(path, entry)))
                went = (each for each in (target, path.parent) if each in self._entries)
                if any(self._entries[e].kind != "symlink" and not e.exists() for e in went):
                    edits[entry.path] = None
            elif not path.exists():
                edits[entry.path] = None
            elif entry.kind == "file" and not _has_content_of(path, entry):
                del self._written[path]
                edits[entry.path] = rewriter.store(entry, _segments(path))
        # A damaged file stays, and so must the folders that it lies in.
        for entry in self.damaged:
            for folder in PurePosixPath(entry.relative).parents:
                edits.pop(os.fsencode(folder), None)
        return edits

    def _linked_to(self, link: Path, entry: SnapshotEntry) -> Path:
        target = as_text(entry.target)
        return self.place_of(target) if target.startswith("/") else link.parent / target

    def _files(self) -> list[Path]:
        return [Path(folder, name) for folder, _, names in os.walk(self.top) for name in names]

    def _clear_the_rest(self) -> None:
        """Delete all but the files that are as the present snapshot has them."""
        self._written = {
            path: state
            for path, state in self._written.items()
            if path in self._entries and state == _state(path, self._entries[path])
        }
        for path in self._files():
            if path not in self._written:
                path.unlink()
        for folder, _, _ in os.walk(self.top, topdown=False):
            if folder != str(self.top) and not any(Path(folder).iterdir()):
                Path(folder).rmdir()

    def _write(self, packs: Packs, path: Path, entry: SnapshotEntry) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.writelines(read_file(packs, entry))
        except DamageError:
            return
        os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns))
        self._written[path] = _state(path, entry)

    def _leave_out_damaged(self) -> None:
        """A database and its sidecars are of use only together."""
        files = {path for path, entry in self._entries.items() if entry.kind == "file"}
        for path in sorted(files - self._written.keys()):
            main = str(path).rpartition("-")[0] if path.name.endswith(SIDECAR_SUFFIXES) else path
            for member in (Path(f"{main}{suffix}") for suffix in ("", *SIDECAR_SUFFIXES)):
                if member in files and member in self._entries:
                    self.damaged.append(self._entries.pop(member))
                    member.unlink()


def _origins_of(snapshot: Snapshot) -> dict[bytes, str]:
    """A source that was named through a link has the link's name, and no known place."""
    sources = {re.split(rb"[/\\]", source)[-1]: source for source in snapshot.sources}
    roots = (entry.path for entry in snapshot.entries if b"/" not in entry.path)
    return {root: as_text(sources.get(root, root)) for root in roots}


def _placed(
    entries: list[SnapshotEntry], roots: Mapping[bytes, Path]
) -> Iterator[tuple[Path, SnapshotEntry]]:
    files = {entry.path: entry for entry in entries if entry.kind == "file"}
    places = dict(roots)
    for entry in entries:
        parent, _, name = entry.path.rpartition(b"/")
        if entry.path not in places and parent in places:
            if Path(as_text(name)).name != as_text(name):  # Windows has more separators.
                raise FootprintError(f"This system cannot hold the name {entry.name}.")
            places[entry.path] = places[parent] / as_text(name)
        if entry.path in places:
            is_link = entry.kind == "hardlink"
            content = replace(files[entry.target], path=entry.path) if is_link else entry
            yield places[entry.path], content


def _state(path: Path, entry: SnapshotEntry) -> tuple[object, ...]:
    status = status_of(path)
    on_disk = status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return entry.kind, entry.segments, entry.mtime_ns, on_disk


def _segments(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while data := file.read(SEGMENT_BYTES):
            yield data


def _has_content_of(path: Path, entry: SnapshotEntry) -> bool:
    hashes = [blake3(data).digest() for data in _segments(path)]
    return hashes == [segment.hash for segment in entry.segments]


def _delete_abandoned() -> None:
    """Delete the folders of runs that were killed, since they hold what was to be erased."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        if (found := _SCRATCH.fullmatch(folder.name)) and not psutil.pid_exists(int(found[1])):
            with suppress(OSError):  # It is another user's.
                shutil.rmtree(folder)
