"""Delete the chunks that no snapshot needs."""

import numpy as np
from numpy.typing import NDArray

from agentfootprint.archive.backends import TEMPORARY, list_own
from agentfootprint.archive.leases import Lease
from agentfootprint.archive.liveness import Liveness
from agentfootprint.archive.packs import ID_BYTES, Header, Packs, write_pack
from agentfootprint.archive.repository import Repository
from agentfootprint.archive.results import Meter, Progress, Pruned
from agentfootprint.core.errors import DamageError


def prune(repository: Repository, progress: Progress | None) -> Pruned:
    backend, result = repository.backend, Pruned()
    with Lease(backend, exclusive=True) as lease:
        packs = Packs(repository)
        live = Liveness(packs)
        try:
            for snapshot_id in repository.snapshot_ids():
                live.add(repository.load(snapshot_id))
            counts = {
                name: len(packs.header(name).ids) for n in packs.editions.values() for name in n
            }
        except DamageError as error:
            raise DamageError(f"{error}, so nothing was pruned. Run verify.") from None

        meter = Meter(progress, len(packs.editions))
        for origin, names in list(packs.editions.items()):
            editions = sorted(names, key=counts.__getitem__)
            if (needed := live.needed.get(origin)) is None:
                result.deleted_packs += 1
            elif counts[editions[-1]] == ID_BYTES * needed.sum():
                editions.pop()
            else:
                result.freed_bytes -= write_pack(
                    repository, origin, *_thin(packs, editions[-1], needed)
                )
                result.rewritten_packs += 1
            for name in editions:  # The fullest last, so that it always covers those that are left.
                lease.confirm()
                backend.delete(name)
                result.freed_bytes += packs.sizes[name]
            meter.advance(1)
        for name, size in list_own(backend, TEMPORARY).items():
            backend.delete(name)
            result.freed_bytes += size
    return result


def _thin(packs: Packs, name: str, needed: NDArray[np.bool_]) -> tuple[Header, bytes]:
    header, starts, body = packs.load(name)
    lengths = header.lengths
    ids = np.frombuffer(header.ids, f"V{ID_BYTES}")[needed[lengths > 0]]
    kept = b"".join(body[starts[at] : starts[at + 1]] for at in np.flatnonzero(needed).tolist())
    return Header((lengths * needed).astype("<u2").tobytes(), ids.tobytes(), header.level), kept
