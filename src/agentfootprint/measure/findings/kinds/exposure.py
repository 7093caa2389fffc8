"""What a store shows that it should not, what it does not show, and what it may outgrow."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from agentfootprint.core.server_products import MONGODB, product_of
from agentfootprint.core.units import format_bytes, plural
from agentfootprint.measure.credentials.patterns import find_bare_credentials
from agentfootprint.measure.credentials.remnant_keys import REMNANTS
from agentfootprint.measure.findings.evidence import NOTABLE, Cause, Evidence
from agentfootprint.measure.metrics.growth import series_exponent
from agentfootprint.measure.places.file_names import pattern_for

_PLACES_NAMED = 3
_SQLITE_ROW_LIMIT = 1_000_000_000
_MONGODB_DUMP = re.compile(r"\.bson(\.gz)?$")
_NEAR = 0.5
_GROWING = 1.3


def credentials(evidence: Evidence) -> Iterator[Cause]:
    """One is too many, so this has no threshold."""
    tools: dict[str, Counter[tuple[str, str, str]]] = defaultdict(Counter)
    for (kind, file, place), count in evidence.tally.credentials.items():
        where = " › ".join(filter(None, (place.group.table, place.path))) or "whole records"
        tools[place.group.tool or evidence.tool_of_file(file)][kind, file, where] += count
    for stored in evidence.files:
        for kind, _, _ in find_bare_credentials(stored.name.encode()):
            tools[evidence.tool_of_file(stored.name)][kind, stored.name, ""] += 1
    remnants = (file for _, file, place in evidence.tally.credentials if place.group == REMNANTS)
    with_remnants = set(map(evidence.tool_of_file, remnants))
    for tool, found in tools.items():
        commonest = found.most_common(_PLACES_NAMED)
        named = "; ".join(f"{count:,} × {_describe_key(*key)}" for key, count in commonest)
        more = f"; and {len(found) - _PLACES_NAMED:,} more places" * (len(found) > _PLACES_NAMED)
        text = f"{plural(found.total(), 'stored credential')}: {named}{more}."
        (_, file, where), _ = commonest[0]
        files = {name: 0 for (_, name, _), _ in found.most_common()}
        mark = "remnants" if tool in with_remnants else ""
        yield Cause(tool, 0, None, text, where or file, files, mark)


def _describe_key(kind: str, file: str, where: str) -> str:
    return f"{kind} in {file}, {where}" if where else f"{kind} in the name of {file}"


def opaque(evidence: Evidence) -> Iterator[Cause]:
    claims = {
        node: node.leaf_bytes["opaque"] / node.leaves.bytes * node.value_bytes / node.own_bytes
        for root in evidence.roots.values()
        for node in root.subtree()
        if node.leaf_bytes["opaque"] and node.value_bytes
    }
    # Keyed by tool, place and file.
    sizes: dict[tuple[str, str, str], float] = defaultdict(float)
    for node, share in claims.items():
        file = evidence.files_of([node]).most_common(1)[0][0]
        sizes[node.group.tool, evidence.place_of(node), file] += evidence.claims.new_bytes(
            {node: share}
        )
    for gap, size in evidence.tally.gaps.bytes.items():
        if gap.reason == "encrypted":
            sizes[evidence.tool_of_file(gap.file), gap.file, gap.file] += size
    for tool, part in evidence.by_tool(sizes, lambda key: key[0], NOTABLE):
        evidence.claims.take({n: share for n, share in claims.items() if n.group.tool == tool})
        evidence.claims.files.update(file for _, where, file in part if where == file)
        size, (_, where, file) = min(sum(part.values()), evidence.total), next(iter(part))
        text = f"{size / evidence.total:.0%} of the store is encrypted or in an unrecognised"
        text += f" format, most of it in {where}. Its duplication is unknown."
        yield Cause(tool, size, None, text, where, {file: size})


def near_size_limit(evidence: Evidence) -> Iterator[Cause]:
    """Only the limit of the database that holds the record is named."""
    for group, files in evidence.files_of_group.items():
        name = max(files, key=files.__getitem__)
        if any(name == server.name for server in evidence.tally.databases):
            product = product_of(name)
            holder, record, limit = product.title, product.record, product.record_limit
        elif _MONGODB_DUMP.search(name):
            holder, record, limit = MONGODB.title, MONGODB.record, MONGODB.record_limit
        elif name in evidence.tally.pages:
            holder, record, limit = "This database", "row", _SQLITE_ROW_LIMIT
        else:
            continue
        sessions = (series for each, _, series in evidence.tally.series if each == group)
        series = max(sessions, key=lambda each: each.largest, default=None)
        if series and series.largest >= _NEAR * limit:
            is_growing = (series_exponent(series) or 0) > _GROWING
            trend = f", and {record}s are growing" if is_growing else ""
            text = f"The largest {record} is {format_bytes(series.largest)}{trend}. {holder}"
            text += f" refuses one of over {format_bytes(limit)}."
            # Its bytes belong to whichever cause made it so large.
            yield Cause(group.tool, 0, None, text, group.table or pattern_for(files), files)
