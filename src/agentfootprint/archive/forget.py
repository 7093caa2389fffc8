"""Which snapshots a retention policy drops."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from agentfootprint.archive.liveness import Liveness
from agentfootprint.archive.packs import Packs
from agentfootprint.archive.repository import Repository
from agentfootprint.archive.results import Forgotten
from agentfootprint.core.errors import UsageError


@dataclass(frozen=True)
class Policy:
    keep_last: int | None
    keep_within: timedelta | None
    keep_size: int | None
    forget_only_copies: bool

    @property
    def has_rules(self) -> bool:
        return (self.keep_last, self.keep_within, self.keep_size) != (None, None, None)


def forget(
    repository: Repository, named: Sequence[str], policy: Policy, dry_run: bool
) -> Forgotten:
    if bool(named) == policy.has_rules:
        raise UsageError(
            "Either name snapshots, or give --keep-last, --keep-within or --keep-size."
        )
    if policy.keep_last is not None and policy.keep_last < 1:
        raise UsageError("--keep-last must be at least 1. To forget them all, name them.")
    ids, spared = repository.snapshot_ids(), list[str]()
    if named:
        dropped = list(dict.fromkeys(map(repository.resolve, named)))
    else:
        dropped, spared = _apply(repository, ids, policy)
    for snapshot_id in () if dry_run else dropped:
        repository.backend.delete(f"snapshots/{snapshot_id}")
    kept = [snapshot_id for snapshot_id in ids if snapshot_id not in dropped]
    return Forgotten(dry_run=dry_run, forgotten=dropped, kept=kept, only_copies=spared)


def _apply(repository: Repository, ids: list[str], policy: Policy) -> tuple[list[str], list[str]]:
    """A snapshot stays if any rule keeps it. The newest of each set of sources fits any size."""
    live, ranks = Liveness(Packs(repository)), Counter[object]()
    dropped, spared = list[str](), list[str]()
    for snapshot_id in sorted(ids, key=lambda found: -repository.load(found).time_ns):
        snapshot = repository.load(snapshot_id)
        series = (snapshot.host, *sorted(snapshot.sources))
        ranks[series] += 1
        age = timedelta(seconds=time.time() - snapshot.time_ns / 1e9)
        keep = ranks[series] <= (policy.keep_last or 0)
        keep |= policy.keep_within is not None and age <= policy.keep_within
        if policy.keep_size is not None:
            live.add(snapshot)
            keep |= ranks[series] == 1 or live.stored_bytes() <= policy.keep_size
        if not keep:
            is_protected = snapshot.sources_removed and not policy.forget_only_copies
            (spared if is_protected else dropped).append(snapshot_id)
    return dropped, spared
