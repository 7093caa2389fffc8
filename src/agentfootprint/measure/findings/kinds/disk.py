"""Causes that show in sizes alone."""

from collections import Counter
from collections.abc import Iterator

from agentfootprint.core.server_products import ServerProduct, product_of
from agentfootprint.core.units import format_bytes, plural
from agentfootprint.measure.findings.evidence import HALF, LARGE, NOTABLE, Cause, Evidence
from agentfootprint.measure.findings.kinds.bulk import heaviest_node
from agentfootprint.measure.findings.shadow_git import shadow_repositories
from agentfootprint.measure.footprint import Database
from agentfootprint.measure.places.file_names import folder_pattern, pattern_for

_FEW_LOGS = 5
_MANY_FILES = 50


def free_pages(evidence: Evidence) -> Iterator[Cause]:
    pages = evidence.tally.pages
    free = {name: counted.free for name, counted in pages.items()}
    for tool, files in evidence.by_tool(free, evidence.tool_of_file, LARGE):
        size, name = min(sum(files.values()), evidence.total), next(iter(files))
        text = f"{free[name] / pages[name].total:.0%} of {name} is pages that deleted rows left."
        yield Cause(tool, size, size, text, f"{pattern_for(files)} › (free pages)", files)
    for database in evidence.tally.databases:
        product = product_of(database.name)
        if not product.has_free_pages or not database.tables:
            continue
        bloat = {table.name: _bloat(table, product) for table in database.tables}
        if (size := sum(bloat.values())) >= LARGE * evidence.total:
            table, tool = max(bloat, key=bloat.__getitem__), evidence.tool_of_file(database.name)
            text = f"{product.table.capitalize()} {table} takes far more than its live"
            text += f" {product.record}s."
            place = f"{table} › (free pages)"
            yield Cause(tool, size, size, text, place, {database.name: size}, product.key)


def _bloat(table: Database, product: ServerProduct) -> int:
    """A cautious estimate: row headers, part-filled pages and TOAST's index all get their due."""
    if table.stored is None or table.rows is None:
        return 0
    needed = product.page_slack * (table.stored + 128 * table.rows) + product.spare_bytes
    return max(round(table.on_disk - table.indexes - needed), 0)


def large_wal(evidence: Evidence) -> Iterator[Cause]:
    pages, sizes = evidence.tally.pages, {file.name: file.size for file in evidence.files}
    logs = {name: sizes.get(f"{name}-wal", 0) for name in pages}
    logs = {name: size for name, size in logs.items() if size and size > sizes[name]}
    for tool, files in evidence.by_tool(logs, evidence.tool_of_file, LARGE):
        name = next(iter(files))
        # The pages that are only in a log are the database's, and other findings may count them.
        spare = {
            each: max(size - max(pages[each].total - sizes[each], 0), 0)
            for each, size in files.items()
        }
        size = sum(spare.values())
        text = f"{name}-wal is {format_bytes(logs[name])}, beside a database of"
        text += f" {format_bytes(sizes[name])}."
        yield Cause(tool, size, size, text, f"{pattern_for(files)}-wal", spare)


def git_snapshots(evidence: Evidence) -> Iterator[Cause]:
    repositories = shadow_repositories(evidence.files)
    shadows = {root: sum(file.size for file in files) for root, files in repositories.items()}
    leftovers = {
        root: sum(file.size for file in files if "/pack/tmp_pack_" in file.name)
        for root, files in repositories.items()
    }
    if (size := sum(shadows.values())) >= NOTABLE * evidence.total:
        largest = max(shadows, key=shadows.__getitem__)
        text = f"Shadow git repositories: {len(shadows):,}, the largest at {largest[1:] or '.'}"
        if abandoned := sum(leftovers[root] for root in shadows):
            text += f"; {format_bytes(abandoned)} is abandoned tmp_pack files"
        files = {file.name: file.size for found in repositories.values() for file in found}
        evidence.claims.take_files(files)
        place = folder_pattern(root[1:] or "." for root in repositories)
        yield Cause(evidence.tool_near(largest[1:]), size, size, f"{text}.", place, files)


def runaway_log(evidence: Evidence) -> Iterator[Cause]:
    logs: Counter[str] = Counter()
    for cell, size in evidence.ledger.items():
        if cell.channel == "debug":
            logs[cell.file] += size
    largest = dict(logs.most_common(_FEW_LOGS))
    for tool, whole in evidence.by_tool(largest, evidence.tool_of_file, HALF):
        unexplained = evidence.unexplained_bytes_by_file("debug") if evidence.roots else logs
        files = {name: unexplained[name] for name in whole}
        roots = [root for group, root in evidence.roots.items() if group.channel == "debug"]
        place = pattern_for(whole)
        if roots:  # A quick scan has none.
            place = evidence.place_of(heaviest_node(evidence, max(roots, key=lambda r: r.bytes)))
        evidence.claims.take_in_files(roots, files)
        size, name = sum(files.values()), next(iter(whole))
        text = f"Logs are {sum(whole.values()) / evidence.total:.0%} of the store;"
        text += f" the largest is {name}."
        if size < HALF * sum(whole.values()):
            text += " Most of them is counted under the other findings."
        yield Cause(tool or evidence.tool_near(name), size, size, text, place, files)


def small_files(evidence: Evidence) -> Iterator[Cause]:
    slack = {f.name: f.allocated - f.size for f in evidence.files if f.allocated > 2 * f.size}
    if len(slack) >= _MANY_FILES:
        for tool, files in evidence.by_tool(slack, evidence.tool_of_file, HALF):
            size = sum(files.values())
            text = f"{plural(len(files), 'file')} leave most of their disk blocks unused."
            yield Cause(tool, size, size, text, pattern_for(files), files)
