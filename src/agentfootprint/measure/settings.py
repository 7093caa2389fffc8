"""What a scan was asked for, as it is sent to workers."""

from msgspec import Struct

from agentfootprint.measure.counters.fingerprints import CAPACITY
from agentfootprint.measure.footprint import Dimension
from agentfootprint.sources.records import Limits

OUTLINE_BY: tuple[Dimension, ...] = ("session", "table", "path")
DEFAULT_TENANT_KEY = "tenant"


class ScanSettings(Struct, frozen=True, kw_only=True):
    now: float
    by: tuple[Dimension, ...]
    tenant_key: str = DEFAULT_TENANT_KEY
    top: int
    level: int
    quick: bool = False
    outline: bool = False
    show_content: bool = False
    sample_history: bool = True
    """Whether an estimate of reconstructability reads only a sample."""
    probes: tuple[bytes, ...] = ()
    limits: Limits = Limits()
    fingerprints: int = CAPACITY
    part_bytes: int = 32 << 20
    """How much of a store one task reads. No figure depends on the number of workers."""
    segment_bytes: int = 1 << 30
    """How much goes into one zstd stream."""

    @property
    def labels_sessions(self) -> bool:
        """Whether the breakdown needs facts about whole sessions, which no one record tells."""
        return "tenant" in self.by or "idle" in self.by

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        """All that records must be told apart by, for the breakdown and the outline."""
        by: tuple[Dimension, ...] = (*self.by, "session") if self.labels_sessions else self.by
        return by + OUTLINE_BY if self.outline else by
