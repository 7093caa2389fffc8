"""`archive prune`: delete the chunks that no snapshot needs.

People prune when the disk is full, so the steps that need no free space come first.
"""

import numpy as np
from numpy.typing import NDArray

from agentfootprint.archive.chunks.liveness import Liveness
from agentfootprint.archive.chunks.packs import PackContents, Packs, origin_of, write_pack
from agentfootprint.archive.format.sealing import ID_BYTES
from agentfootprint.archive.progress import ArchiveProgress, ProgressMeter
from agentfootprint.archive.repairing.set_aside import damaged_origins, list_set_aside
from agentfootprint.archive.results import Pruned
from agentfootprint.archive.storage.backends import TEMPORARY, NoRoomError, list_own
from agentfootprint.archive.storage.leases import Lease
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import DamageError
from agentfootprint.core.units import plural

_ADVICE = "Run `agentfootprint archive repair`, then add again or forget what it names."


def prune(repository: Repository, progress: ArchiveProgress | None) -> Pruned:
    """Delete unused packs, then rewrite those that are partly used."""
    with Lease(repository.backend, exclusive=True) as lease:
        return prune_under(repository, lease, progress)


def prune_under(
    repository: Repository, lease: Lease, progress: ArchiveProgress | None = None
) -> Pruned:
    """`prune`, for a caller that holds the exclusive lease. It warns only of a lack of room."""
    try:
        pruner = _Pruner(repository, lease, progress)
    except DamageError as error:
        raise DamageError(f"{error}, so nothing was pruned. {_ADVICE}") from None
    partly_used = pruner.delete_unused()
    pruner.rewrite(partly_used)
    return pruner.result


class _Pruner:
    """One prune, under the exclusive lease.

    The constructor reads everything that decides what may go. Damage therefore stops a prune before
    it has deleted anything.
    """

    def __init__(
        self, repository: Repository, lease: Lease, progress: ArchiveProgress | None
    ) -> None:
        self.result = Pruned()
        self._repository, self._lease = repository, lease
        self._packs = packs = Packs(repository)
        self._live = Liveness(packs, damaged_origins(repository.backend))
        for snapshot_id in repository.snapshot_ids():
            self._live.add(repository.load(snapshot_id))
        self._editions = {origin: packs.smallest_first(origin) for origin in packs.editions}
        self._chunk_counts = {
            origin: len(packs.header(names[-1]).ids) // ID_BYTES
            for origin, names in self._editions.items()
        }
        for origin, names in self._editions.items():
            if len(names) > 1 and origin in self._live.needed:
                packs.unseal(names[-1])  # If it is damaged, the others are the only sound copies.
        # It reads the header of each edition, so it cannot be asked once some are deleted.
        self._needed_bytes = {
            origin: self._live.stored_bytes_of(origin)
            for origin, needed in self._live.needed.items()
            if needed.any()
        }
        self._sizes = packs.sizes
        self._meter = ProgressMeter(progress, len(self._editions))

    def delete_unused(self) -> list[str]:
        """Delete each object that is of no use at all. Returns the origins that are partly used."""
        backend, partly_used = self._repository.backend, []
        for name, size in list_own(backend, TEMPORARY).items():
            self._delete(name, size)
        for origin, names in self._editions.items():
            # The fullest edition goes last. It holds all that the others do, so a crash in between
            # loses nothing.
            *superseded, fullest = names
            for name in superseded:
                self._delete(name, self._sizes[name])
            needed = self._live.needed.get(origin)
            if needed is None or not needed.any():
                self._delete(fullest, self._sizes[fullest])
                self.result.deleted_packs += 1
            elif needed.sum() < self._chunk_counts[origin]:
                partly_used.append(origin)
                continue
            self._meter.advance(1)
        # A damaged pack is kept for as long as it may help to heal a snapshot.
        for name, size in list_set_aside(backend).items():
            if origin_of(name) not in self._live.incomplete:
                self._delete(name, size)
        return partly_used

    def rewrite(self, origins: list[str]) -> None:
        """Write packs again without their dead chunks. The smallest make room for the others."""
        failures: list[NoRoomError] = []
        for origin in sorted(origins, key=self._needed_bytes.__getitem__):
            name = self._editions[origin][-1]
            try:
                contents, level = _without_dead_chunks(self._packs, name, self._live.needed[origin])
                self.result.freed_bytes -= write_pack(self._repository, origin, contents, level)
            except NoRoomError as error:
                failures.append(error)
            except DamageError as error:
                raise DamageError(f"{error}, so the prune did not finish. {_ADVICE}") from None
            else:  # The new edition is durable, so now the old one may go.
                self._delete(name, self._sizes[name])
                self.result.rewritten_packs += 1
            self._meter.advance(1)
        if failures:
            self.result.warnings.append(
                f"{failures[0]} So {plural(len(failures), 'pack')} could not be rewritten without "
                "unused content. Make up to 35 MB of room, and prune again."
            )

    def _delete(self, name: str, size: int) -> None:
        """Delete an object, but only while the lease still keeps writers from sharing it."""
        self._lease.confirm()
        self._repository.backend.delete(name)
        self.result.freed_bytes += size


def _without_dead_chunks(
    packs: Packs, name: str, needed: NDArray[np.bool_]
) -> tuple[PackContents, int]:
    """A pack with only the `needed` chunks, at their old ordinals, and its zstd level."""
    header, starts, body = packs.load(name)
    is_present = header.lengths > 0  # Only these ordinals have an id.
    ids = np.frombuffer(header.ids, f"V{ID_BYTES}")[needed[is_present]]
    lengths = (header.lengths * needed).astype("<u2")
    ordinals = np.flatnonzero(needed).tolist()
    kept = b"".join(body[starts[ordinal] : starts[ordinal + 1]] for ordinal in ordinals)
    return PackContents(lengths.tobytes(), ids.tobytes(), kept), header.level
