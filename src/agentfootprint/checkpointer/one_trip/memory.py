"""What a saver remembers of the threads that it has served lately.

None of it is trusted. Other processes write, prune and delete too, so each write has the server
check what it assumed, and each read takes its rows from the server. Only a piece's content is used
unchecked, since its digest names it for good.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import TypeVar

from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.compact.rows import WriteRow

K = TypeVar("K")
V = TypeVar("V")

MOST_BYTES = 64 << 20

_MOST_NAMESPACES = 8
_MOST_CHECKPOINTS = 256  # Each subgraph that runs in parallel is at a checkpoint of its own.
# About what Python needs for each of these, beside any content.
_THREAD_BYTES, _CHECKPOINT_BYTES, _WRITE_BYTES, _DIGEST_BYTES = 1000, 700, 250, 130

Contents = Mapping[bytes, bytes]
"""The content of some pieces, by digest. It is never changed once it is made."""


@dataclass(slots=True)
class _Checkpoint:
    """What is known to be stored at one key. Writes can arrive before their checkpoint."""

    is_stored: bool = False
    writes: set[tuple[str, int]] = field(default_factory=set)


class ThreadMemory:
    """What is remembered of one thread. Change it only through `Memory.update`."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._held: set[bytes] = set()
        self._contents: dict[str, tuple[Contents, int]] = {}
        self._checkpoints: dict[CheckpointKey, _Checkpoint] = {}
        self.size = 0
        """In bytes, as of the last `settle`."""

    @property
    def held(self) -> Set[bytes]:
        """Pieces that the thread was seen to hold."""
        return self._held

    def contents(self, namespace: str) -> Contents:
        """The outermost pieces of the checkpoint that was last read or written in a namespace."""
        contents, _ = self._contents.get(namespace, ({}, 0))
        return contents

    def writes_at(self, key: CheckpointKey) -> int | None:
        """How many writes a checkpoint was seen to have, or None if it was not seen itself."""
        seen = self._checkpoints.get(key)
        return len(seen.writes) if seen and seen.is_stored else None

    def note_held(self, digests: Iterable[bytes]) -> None:
        self._held.update(digests)

    def note_checkpoint(self, key: CheckpointKey, contents: Contents) -> None:
        """Note a stored checkpoint, and its outermost pieces."""
        self._seen_at(key).is_stored = True
        size = sum(map(len, contents.values())) + _DIGEST_BYTES * len(contents)
        _put_last(self._contents, key.checkpoint_ns, (contents, size), _MOST_NAMESPACES)

    def note_writes(self, key: CheckpointKey, rows: Iterable[WriteRow]) -> None:
        self._seen_at(key).writes.update((row.task_id, row.idx) for row in rows)

    def forget_checkpoint(self, key: CheckpointKey) -> None:
        self._checkpoints.pop(key, None)

    def _seen_at(self, key: CheckpointKey) -> _Checkpoint:
        seen = self._checkpoints.get(key) or _Checkpoint()
        _put_last(self._checkpoints, key, seen, _MOST_CHECKPOINTS)
        return seen

    def settle(self) -> None:
        """Update `size`. A thread past its limit gives up its content, then its digests."""
        self.size = self._measure()
        if self.size > self._most_bytes:
            self._contents.clear()
            if self._measure() > self._most_bytes:
                self._held.clear()
            self.size = self._measure()

    def _measure(self) -> int:
        size = _THREAD_BYTES + _DIGEST_BYTES * len(self._held)
        for _, content_bytes in self._contents.values():
            size += content_bytes
        for seen in self._checkpoints.values():
            size += _CHECKPOINT_BYTES + _WRITE_BYTES * len(seen.writes)
        return size


class Memory:
    """The threads that were used last, within a limit in bytes. Any Python thread may use it."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        self._threads: OrderedDict[str, ThreadMemory] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    def of(self, thread_id: str) -> ThreadMemory:
        """What is remembered of a thread, which may be nothing."""
        # One thread gets only a share, so that it cannot push all the others out.
        return self._threads.get(thread_id) or ThreadMemory(self._most_bytes // 4)

    def update(self, thread_id: str, change: Callable[[ThreadMemory], None]) -> None:
        """Change a thread's memory. The threads that were used longest ago then make room."""
        with self._lock:
            thread = self._threads[thread_id] = self.of(thread_id)
            self._threads.move_to_end(thread_id)
            change(thread)
            self.size -= thread.size
            thread.settle()
            self.size += thread.size
            while self.size > self._most_bytes:
                _, oldest = self._threads.popitem(last=False)
                self.size -= oldest.size

    def forget(self, thread_id: str) -> None:
        with self._lock:
            if thread := self._threads.pop(thread_id, None):
                self.size -= thread.size

    def clear(self) -> None:
        with self._lock:
            self._threads.clear()
            self.size = 0


def _put_last(recent: dict[K, V], key: K, value: V, most: int) -> None:
    """Make an entry the newest, and drop the oldest if there are more than `most`."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
