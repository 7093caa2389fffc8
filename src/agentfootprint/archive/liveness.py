"""Which chunks snapshots need."""

import numpy as np
from numpy.typing import NDArray

from agentfootprint.archive.packs import Packs
from agentfootprint.archive.segments import read_recipe
from agentfootprint.archive.snapshot import Segment, Snapshot
from agentfootprint.core.errors import DamageError


class Liveness:
    def __init__(self, packs: Packs) -> None:
        self.needed: dict[str, NDArray[np.bool_]] = {}
        """By origin, a flag for each ordinal."""
        self._packs = packs
        self._lengths: dict[str, NDArray[np.uint16]] = {}
        self._seen: set[Segment] = set()

    def add(self, snapshot: Snapshot) -> None:
        segments = {segment for entry in snapshot.entries for segment in entry.segments}
        for segment in sorted(segments - self._seen, key=lambda segment: segment.recipe):
            for origin, first, count in segment.recipe + read_recipe(self._packs, segment).runs:
                if origin not in self.needed:
                    self._lengths[origin] = self._packs.header(self._packs.fullest(origin)).lengths
                    self.needed[origin] = np.zeros(len(self._lengths[origin]), np.bool_)
                if np.count_nonzero(self._lengths[origin][first : first + count]) != count:
                    raise DamageError(f"packs/{origin} lacks chunks that are needed")
                self.needed[origin][first : first + count] = True
        self._seen |= segments

    def stored_bytes(self) -> float:
        """An estimate: each pack's size, times the share of its bytes that is needed."""
        return sum(
            self._packs.sizes[self._packs.fullest(origin)]
            * float(self._lengths[origin][needed].sum() / self._lengths[origin].sum())
            for origin, needed in self.needed.items()
        )
