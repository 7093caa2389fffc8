"""Searching what an archive's packs hold for no snapshot: forgotten chunks, and damaged packs.

Nothing says which files these bytes were parts of, so they cannot be decoded.
"""

import numpy as np
from msgspec import Struct

from agentfootprint.archive.chunks.liveness import Liveness
from agentfootprint.archive.chunks.packs import LARGEST_BODY, Packs, split_pack
from agentfootprint.archive.format.compression import decompress_until_damage
from agentfootprint.archive.repairing.set_aside import damaged_origins, list_set_aside
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import DamageError
from agentfootprint.measure.search.notes import Spot
from agentfootprint.measure.search.plan import StorePlan
from agentfootprint.measure.search.records import Search

_AS_BYTES = "searched as bytes, but not decoded"


def plan_packs(repository: Repository, name: str) -> StorePlan:
    plan = StorePlan(store=name, prefix=f"{name}, ")
    for pack, size in sorted(list_set_aside(repository.backend).items()):
        if size:  # An empty one stands for a pack that is missing.
            plan.tasks.append(SetAsidePack(repository, pack, size))
    packs = Packs(repository)
    try:
        live = Liveness(packs, damaged_origins(repository.backend))
        for snapshot_id in repository.snapshot_ids():
            live.add(repository.load(snapshot_id))
        for origin in packs.editions:
            unneeded = packs.lengths(origin) > 0
            if origin in live.needed:
                unneeded &= ~live.needed[origin]
            if ordinals := np.flatnonzero(unneeded).tolist():
                pack = packs.fullest(origin)
                plan.tasks.append(ForgottenChunks(repository, pack, ordinals, packs.sizes[pack]))
    except DamageError as error:
        why = f"{error}, so what no snapshot needs is not known"
        plan.notes.add_gap(Spot("packs"), "damaged", why)
    return plan


class SetAsidePack(Struct):
    """The task that searches what can still be read of a pack that `repair` set aside."""

    repository: Repository
    name: str
    size: int

    def run(self, search: Search) -> None:
        spot = Spot(self.name, "", "set_aside", "a pack that was set aside")
        with search.notes.reading(self.name):
            _, sealed_body = split_pack(self.repository.backend.get(self.name))
            frame = self.repository.seal.open_unchecked(sealed_body)
            pack = search.of(self.name)
            pack.add(spot, pack.values.in_bytes(decompress_until_damage(frame, LARGEST_BODY)))
            search.notes.add_gap(spot, "damaged", f"what can be read of it was {_AS_BYTES}")


class ForgottenChunks(Struct):
    """The task that searches the chunks of one pack that no snapshot needs."""

    repository: Repository
    name: str
    ordinals: list[int]
    size: int

    def run(self, search: Search) -> None:
        spot = Spot("packs", "", "remnant", "content that no snapshot needs")
        try:
            chunks = Packs(self.repository).chunks(self.name)
        except DamageError as error:
            search.notes.add_gap(spot, "damaged", str(error))
            return
        pack = search.of(self.name)
        pack.add(spot, pack.values.in_bytes(b"".join(map(chunks.__getitem__, self.ordinals))))
        why = f"{_AS_BYTES}; `agentfootprint archive prune` deletes it"
        search.notes.add_gap(spot, "unknown", why)
