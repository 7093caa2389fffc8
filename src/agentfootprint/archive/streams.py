"""A snapshot that is made from streams of bytes, where `add` makes one from files."""

import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from types import TracebackType
from typing import Self

from agentfootprint.archive.adding.commit import commit
from agentfootprint.archive.chunks.chunk_writer import ChunkWriter
from agentfootprint.archive.chunks.segments import write_segment
from agentfootprint.archive.format.snapshot import SEGMENT_BYTES, Segment, Snapshot, SnapshotEntry
from agentfootprint.archive.storage.leases import Lease
from agentfootprint.archive.storage.repository import Repository

_FILE_MODE, _FOLDER_MODE = 0o600, 0o700
_PACK_BYTES = 4 << 20  # Smaller than `add`'s, since this work may run beside an application.


class StreamedSnapshot:
    """A snapshot in the making, whose sources will be removed. Its lease lasts for a `with` block.

    Nothing is stored for good until `commit`. Without it, only unused packs are left behind.
    """

    def __init__(self, repository: Repository) -> None:
        self.stored_bytes = 0
        """What the packs grew by, once it is committed."""
        self.warnings: list[str] = []
        self._repository = repository
        self._began_ns = time.time_ns()
        self._writing = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as held:
            self._lease = held.enter_context(Lease(self._repository.backend, exclusive=False))
            held.enter_context(self._writing)
            writer = ChunkWriter(self._repository, pack_bytes=_PACK_BYTES)
            self._writer = self._writing.enter_context(writer)
            self._held = held.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._held.__exit__(kind, error, trace)

    def write(self, path: bytes, stream: Iterable[bytes]) -> SnapshotEntry:
        """Store a stream, and give the entry of a file that holds it."""
        entry = SnapshotEntry(path, "file", _FILE_MODE, self._began_ns)
        segments: list[Segment] = []
        for data in in_segments(stream):
            segments.append(write_segment(self._writer, data, len(segments), page_size=0))
            entry.size += len(data)
        entry.segments = tuple(segments)
        return entry

    def commit(self, files: Iterable[SnapshotEntry], made_by: str, source: bytes) -> str:
        """Write the snapshot of these files, and return its id. Nothing can be written after."""
        self._writer.finish()
        self.stored_bytes, self.warnings = self._writer.stored_bytes, self._writer.warnings
        self._writing.close()
        del self._writer  # Its index is large, and reading back needs the memory.
        snapshot = Snapshot(
            time_ns=time.time_ns(),
            host=socket.gethostname(),
            sources=[source],
            sources_removed=True,
            entries=list(self._with_folders(files)),
            made_by=made_by,
        )
        return commit(self._repository, snapshot, self._lease)

    def _with_folders(self, files: Iterable[SnapshotEntry]) -> Iterator[SnapshotEntry]:
        """The files, each after the folders that it lies in."""
        listed: set[bytes] = set()
        for file in files:
            names = file.path.split(b"/")
            for depth in range(1, len(names)):
                if (folder := b"/".join(names[:depth])) not in listed:
                    listed.add(folder)
                    yield SnapshotEntry(folder, "folder", _FOLDER_MODE, self._began_ns)
            yield file


def in_segments(stream: Iterable[bytes]) -> Iterator[bytes]:
    """The stream cut anew, so that only its last segment is short."""
    pending = bytearray()
    for block in stream:
        rest = memoryview(block)
        while len(rest) >= (room := SEGMENT_BYTES - len(pending)):
            segment = b"".join((pending, rest[:room]))
            pending, rest = bytearray(), rest[room:]
            yield segment
        pending += rest
    if pending:
        yield bytes(pending)
