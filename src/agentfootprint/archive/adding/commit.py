"""Committing a snapshot under a lease."""

from agentfootprint.archive.format.snapshot import Snapshot
from agentfootprint.archive.storage.leases import Lease
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import FootprintError


def commit(repository: Repository, snapshot: Snapshot, lease: Lease) -> str:
    """Write the snapshot, and return its id.

    If the lease has lapsed, a prune may have deleted chunks that the snapshot refers to. It can
    lapse during the write itself, so it is confirmed both before and after.
    """
    lease.confirm()
    snapshot_id = repository.commit(snapshot)
    try:
        lease.confirm()
    except FootprintError as error:
        raise FootprintError(f"{error} Verify snapshot {snapshot_id} first.") from None
    return snapshot_id
