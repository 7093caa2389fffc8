"""Causes that show in how records follow one another."""

from collections.abc import Iterator

from agentfootprint.measure.counters.apportion import apportion
from agentfootprint.measure.findings.claims import all_of
from agentfootprint.measure.findings.evidence import NOTABLE, Cause, Evidence, Suspect
from agentfootprint.measure.findings.kinds.bulk import heaviest_node
from agentfootprint.measure.places.file_names import pattern_for

_STALE = ((30, 0.5), (7, 0.9))  # Days, and the share that is older.


def streaming_updates(evidence: Evidence) -> Iterator[Cause]:
    """Only a profile can tell that a record replaces another with which it shares nothing."""

    def suspects() -> Iterator[Suspect]:
        for group, size in evidence.tally.versions.superseded_bytes.items():
            root, share = evidence.roots[group], size / evidence.tally.record_bytes[group]
            where = f"table {group.table}" if group.table else "the records"
            text = f"{share:.0%} of {where} is updates that a later one with the same id replaces."
            yield Suspect(heaviest_node(evidence, root), all_of(root, share), text)

    return evidence.causes(suspects(), NOTABLE)


def no_retention(evidence: Evidence) -> Iterator[Cause]:
    """Ages count back from a tool's newest record, so a store does not go stale on the shelf."""
    for tool, days in evidence.tally.daily_bytes_by_tool().items():
        roots = [root for group, root in evidence.roots.items() if group.tool == tool]
        undated_too = sum(evidence.tally.record_bytes[root.group] for root in roots)
        newest = max(days)
        for age, least in _STALE:
            old = sum(size for day, size in days.items() if newest - day > age)
            share = old / max(undated_too, 1)
            if (
                share < least
                or share * sum(root.bytes for root in roots) < NOTABLE * evidence.total
            ):
                continue
            # Old records have their share of every other cause, which stays with that cause.
            nodes = [node for root in roots for node in root.subtree()]
            claim = {n: 1 - (1 - share) * evidence.claims.unexplained_share(n) for n in nodes}
            size = min(round(evidence.claims.new_bytes(claim)), evidence.total)
            evidence.claims.take(claim)
            files = apportion(size, evidence.files_of(nodes))
            text = f"{share:.0%} is more than {age} days older than the newest record;"
            text += f" the oldest by {newest - min(days):,} days."
            heaviest = max(roots, key=lambda root: root.bytes)
            place = heaviest.group.table or pattern_for(files)
            yield Cause(tool, size, size, text, place, files, idle_days=age)
            break
