"""Keys that stay in a server's memory until someone deletes them."""

from collections.abc import Iterator

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.measure.findings.evidence import LARGE, Cause, Evidence


def keys_never_expire(evidence: Evidence) -> Iterator[Cause]:
    for database in evidence.tally.databases:
        size = database.without_expiry
        if not size or size < LARGE * database.on_disk:
            continue
        lasting = {
            each.name: each.without_expiry for each in database.tables if each.without_expiry
        }
        largest = max(lasting, key=lasting.__getitem__)
        text = f"{format_bytes(size)}, or {size / database.on_disk:.0%} of the keys' memory, has no"
        text += f" time to live. It is in {largest}"
        text += f" and {plural(len(lasting) - 1, 'other pattern')}." if len(lasting) > 1 else "."
        # The bytes belong to whichever causes made the keys so large.
        yield Cause(
            evidence.tool_of_file(database.name), 0, None, text, largest, {database.name: 0}
        )
