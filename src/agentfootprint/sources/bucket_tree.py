"""The objects at an s3://, az:// or gs:// address, as a tree of files."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, BinaryIO

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.sources.buckets import bucket_errors, open_bucket, split_bucket_url
from agentfootprint.sources.seekable import open_pieces
from agentfootprint.sources.tree import SIDECARS, File

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

# A database is read here and there, so pieces are small. Reading straight on fetches ever more of
# them at once, since each request costs a round trip.
_PIECE_BYTES = 128 << 10
_MOST_AT_ONCE = 64
_PIECES_HELD = 384


class BucketTree:
    """A prefix, or one object with its SQLite sidecars.

    It travels as its address, and connects with the credentials of the process that reads it.
    """

    def __init__(self, url: str, prefixed: bool = False) -> None:
        self._url, self._prefixed = url, prefixed
        self._bucket, self._key = split_bucket_url(url)
        self._held: OrderedDict[tuple[str, int], bytes] = OrderedDict()

    def __reduce__(self) -> tuple[object, ...]:
        return BucketTree, (self._url, self._prefixed)

    def __str__(self) -> str:
        return f"{self._bucket}/{self._key}".rstrip("/")

    @cached_property
    def _store(self) -> "ObjectStore":
        return open_bucket(self._bucket)

    def files(self) -> Iterator[File]:
        with bucket_errors(self._url):
            found = [*self._below()] or [*self._named()]
        if not found:  # Unlike an empty folder, it cannot be told from a mistake.
            raise UsageError(f"There is no object at or below {self._url}.")
        return iter(found)

    def _below(self) -> Iterator[File]:
        listing = self._store.list(self._key, chunk_size=1000)
        files = [self._file(item, self._key) for page in listing for item in page]
        # Consoles make a folder by storing an empty object with its name.
        folders = {str(self), *(file.address.rpartition("/")[0] for file in files)}
        return (file for file in files if file.size or file.address not in folders)

    def _named(self) -> Iterator[File]:
        for suffix in ("", *SIDECARS) if self._key else ():
            with suppress(FileNotFoundError):
                yield self._file(self._store.head(self._key + suffix), self._key.rpartition("/")[0])

    def _file(self, item: "ObjectMeta", folder: str) -> File:
        address, size = f"{self._bucket}/{item['path']}", item["size"]
        name = address if self._prefixed else item["path"].removeprefix(folder).lstrip("/")
        modified = item["last_modified"].timestamp()
        return File(self, name, address, size, size, modified, version=item["e_tag"])

    def open(self, file: File) -> BinaryIO:
        return open_pieces(file.size, _PIECE_BYTES, partial(self._piece, file))

    def local_path(self, file: File) -> None:
        return None

    def _piece(self, file: File, number: int) -> bytes:
        if (file.address, number) not in self._held:
            behind = (n for n in range(1, _MOST_AT_ONCE) if not self._holds(file, number - n))
            data = self._fetch(file, number, next(behind, _MOST_AT_ONCE))
            for later, start in enumerate(range(0, len(data), _PIECE_BYTES), number):
                self._held[file.address, later] = bytes(data[start : start + _PIECE_BYTES])
            while len(self._held) > _PIECES_HELD:
                self._held.popitem(last=False)
        self._held.move_to_end((file.address, number))
        return self._held[file.address, number]

    def _holds(self, file: File, number: int) -> bool:
        return (file.address, number) in self._held

    def _fetch(self, file: File, first: int, count: int) -> memoryview:
        from obstore.exceptions import PreconditionError

        span = (first * _PIECE_BYTES, min((first + count) * _PIECE_BYTES, file.size))
        key, store = file.address.removeprefix(f"{self._bucket}/"), self._store
        try:
            with bucket_errors(self._bucket):
                try:
                    got = store.get(key, options={"range": span, "if_match": file.version})
                    return memoryview(got.bytes())
                except PreconditionError:
                    raise OSError(0, "it was replaced during the scan") from None
                except FileNotFoundError:
                    raise OSError(0, "it was deleted during the scan") from None
        except FootprintError as error:
            raise OSError(0, str(error)) from None
