"""The lines of a tool's logs that name a session."""

import re
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from agentfootprint.archive.adding.file_groups import SourceFile
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.core.units import format_bytes
from agentfootprint.frameworks.sessions.parts import Catalog, path_of
from agentfootprint.frameworks.sessions.roots import root_finders
from agentfootprint.shrink.holders.index_file import Index, rewrite
from agentfootprint.shrink.sparing import rules_of
from agentfootprint.shrink.store import Store

_ID = re.compile(rb"[\w-]{12,}")
"""A tool that has logs makes its own ids, and those are long."""
_LARGEST = 1_000_000_000  # A log is rewritten in memory.


def logs_in(store: Store, catalog: Catalog) -> list[Path]:
    """The logs of each tool's root in the store, also of one that has no session left."""
    logs: set[Path] = set()
    for tool, finder in root_finders().items():
        if not (globs := rules_of(tool).traces.logs):
            continue
        own = (each.parts[0] for each in catalog.sessions if each.tool == tool and each.parts)
        inside = (each for each in (*map(path_of, own), *catalog.databases))
        roots = {finder.holding(path) for path in inside if isinstance(path, Path)}
        roots.update(filter(finder.is_root, store.paths))
        logs.update(log for root in filter(None, roots) for g in globs for log in root.glob(g))
    return sorted(log for log in logs if log.is_file() and store.holds(log.resolve()))


def count_lines(log: Path, ids: Collection[str]) -> int:
    names = _encoded(ids)
    with log.open("rb") as lines:
        return sum(not names.isdisjoint(_ID.findall(line)) for line in lines)


def obstacle_to_rewriting(log: Path) -> str | None:
    status = log.stat()
    if OpenFiles().include([SourceFile(log, b"", status)]):
        return "it names an erased session, and a process has it open"
    if status.st_size > _LARGEST:
        return f"it names an erased session, and is over {format_bytes(_LARGEST)}. Delete it"
    return None


def remove_lines(log: Path, ids: Collection[str]) -> None:
    names = _encoded(ids)

    def without(index: Index) -> Index:
        return replace(index, lines=[x for x in index.lines if names.isdisjoint(_ID.findall(x))])

    rewrite(log.resolve(), without)


def _encoded(ids: Collection[str]) -> set[bytes]:
    return {each.encode(errors="surrogateescape") for each in ids}
