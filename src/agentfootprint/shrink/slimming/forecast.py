"""What a slim would give back once its archive is paid for. Nothing is changed or created."""

import random
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from agentfootprint.archive.format.sealing import Seal
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.archive.streams import StreamedSnapshot
from agentfootprint.shrink.forecast import SAMPLE_BYTES, UNSEEN_SHARING, gain_within
from agentfootprint.shrink.slimming.change import Change

_EMPTY_ARCHIVE, _EACH_ORIGINAL = 400, 50
"""The config and the manifest's own words, and an original's digest in the manifest."""


def net_gain(changes: Sequence[Change]) -> int | None:
    """The bytes freed, less those of a new archive, if that can be told within 10%."""
    return gain_within(sum(change.frees for change in changes), *_archive_size(changes))


def _archive_size(changes: Sequence[Change]) -> tuple[float, float]:
    """The least and the most. The archive's own writer packs a sample, which may be all of it."""
    backend, sample = _Weighing(), _Sample()
    with StreamedSnapshot(Repository(backend, Seal())) as snapshot:
        entries, records = [], []
        for change in random.Random(0).sample(changes, len(changes)):
            for name, description, content in change.originals():
                entries.append(snapshot.write(name.encode(), sample.of(content())))
                records.append((name, description, change.sessions))
        if not entries:
            return 0, 0
        manifest = snapshot.write(b"manifest", [msgspec.json.encode(records)])
        snapshot.commit([manifest, *entries], "", b"")
    scale, listing = sample.scale(), _EMPTY_ARCHIVE + _EACH_ORIGINAL * len(entries)
    return backend.size * max(scale * UNSEEN_SHARING, 1) + listing, backend.size * scale + listing


class _Sample:
    """Lets the first blocks of some streams through, and counts the rest."""

    def __init__(self) -> None:
        self._taken = self._offered = 0

    def of(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self._offered += len(block)
            if self._taken < SAMPLE_BYTES:
                self._taken += len(block)
                yield block

    def scale(self) -> float:
        return self._offered / self._taken if self._taken else 1


class _Weighing:
    """An archive's backend that keeps its objects in memory, so that they can be measured."""

    location = "memory"

    def __init__(self) -> None:
        self._objects: dict[str, bytes] = {}

    @property
    def size(self) -> int:
        return sum(map(len, self._objects.values()))

    def put(self, name: str, data: bytes) -> None:
        self._objects[name] = data

    def get(self, name: str, length: int | None = None) -> bytes:
        if name not in self._objects:
            raise FileNotFoundError(name)
        return self._objects[name][:length]

    def list(self, folder: str) -> dict[str, int]:
        objects = self._objects.copy().items()
        return {name: len(data) for name, data in objects if name.rpartition("/")[0] == folder}

    def delete(self, name: str) -> None:
        self._objects.pop(name, None)
