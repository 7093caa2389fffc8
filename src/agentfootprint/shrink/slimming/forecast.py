"""What a slim's archive would take. Nothing is changed or created."""

import random
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from agentfootprint.archive.format.sealing import Seal
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.archive.streams import StreamedSnapshot
from agentfootprint.shrink.forecast import SAMPLE_BYTES, UNSEEN_SHARING
from agentfootprint.shrink.holders.one_file import content_of
from agentfootprint.shrink.slimming.change import Change, Original
from agentfootprint.shrink.slimming.plan import Plan
from agentfootprint.shrink.slimming.rows.sqlite_undo import SUFFIXES, describe
from agentfootprint.shrink.store import Store

_EMPTY_ARCHIVE, _EACH_ORIGINAL = 400, 50
"""The config and the manifest's own words, and an original's digest in the manifest."""


def archive_size(plan: Plan) -> tuple[float, float]:
    """The least and the most. The archive's own writer packs a sample, which may be all of it."""
    changes, store = plan.changes, plan.survey.store
    backend, entries, records, read = _Weighing(), [], [], 0

    def until_enough(blocks: Iterable[bytes]) -> Iterator[bytes]:
        nonlocal read
        for block in blocks:
            if read >= SAMPLE_BYTES:
                return
            read += len(block)
            yield block

    with StreamedSnapshot(Repository(backend, Seal())) as snapshot:
        for change in random.Random(0).sample(changes, len(changes)):
            if read >= SAMPLE_BYTES:
                break
            for name, description, content in _originals(change, store):
                entries.append(snapshot.write(name.encode(), until_enough(content())))
                records.append((name, description, change.sessions))
        manifest = snapshot.write(b"manifest", [msgspec.json.encode(records)])
        snapshot.commit([manifest, *entries], "", b"")
    size = backend.size + _EMPTY_ARCHIVE + _EACH_ORIGINAL * len(entries)
    scale = sum(change.kept_bytes for change in changes) / read if read >= SAMPLE_BYTES else 1
    return size * max(scale * UNSEEN_SHARING, 1), size * max(scale, 1)


def _originals(change: Change, store: Store) -> Iterator[Original]:
    """A database's own would come with digests of its rows, which take longer than the plan."""
    if change.kind != "sqlite":
        yield from change.originals()
        return
    for suffix in SUFFIXES:
        if (path := Path(f"{store.path(change.name)}{suffix}")).exists():
            description = describe(suffix, path.stat(), [])
            yield Original(change.name + suffix, description, partial(content_of, path))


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
