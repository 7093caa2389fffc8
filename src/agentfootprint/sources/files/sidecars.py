"""A database's file, grouped with the files that SQLite keeps beside it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES, File


class FileWithSidecars(Struct, frozen=True):
    """A file and, where it may be a database, the log and index that belong to it."""

    file: File
    sidecars: tuple[File, ...] = ()

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def size(self) -> int:
        return self.file.size + sum(sidecar.size for sidecar in self.sidecars)


def with_sidecars(files: Sequence[File]) -> Iterator[FileWithSidecars]:
    """Each file with its sidecars. A sidecar stands alone only if its database is missing."""
    by_address = {file.address: file for file in files}
    for file in files:
        owner, dash, suffix = file.address.rpartition("-")
        if dash + suffix in SIDECAR_SUFFIXES and owner in by_address:
            continue
        sidecars = (by_address.get(file.address + suffix) for suffix in SIDECAR_SUFFIXES)
        yield FileWithSidecars(file, tuple(filter(None, sidecars)))
