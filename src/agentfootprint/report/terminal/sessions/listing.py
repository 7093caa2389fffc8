"""A list of sessions, led by what they take and how much of that is idle."""

import time
from collections.abc import Iterator, Sequence

from agentfootprint.core.operands import scheme_of
from agentfootprint.core.server_products import PRODUCT_OF_SCHEME
from agentfootprint.core.units import format_bytes, plural
from agentfootprint.report.terminal.sessions.table import Row, some_of, table_lines
from agentfootprint.shrink.keeping.catalog import ArchivedSession
from agentfootprint.shrink.results import ListedSession

_IDLE_DAYS = 30
_MORE = "--top N shows them, and --json all."


def describe_sessions(
    sessions: Sequence[ListedSession | ArchivedSession], top: int, *, is_selection: bool
) -> Iterator[str]:
    if not sessions:
        yield "No session matches." if is_selection else "No session of a known tool is here."
        return
    tools = ", ".join(sorted({session.tool for session in sessions}))
    matching = "matching " if is_selection else ""
    yield f"{_size(sessions)} in {plural(len(sessions), f'{matching}session')} ({tools})"
    stored = [each for each in sessions if isinstance(each, ListedSession)]
    cutoff = time.time() - _IDLE_DAYS * 86_400
    idle = [each for each in stored if each.last is not None and each.last <= cutoff]
    if idle and not is_selection:
        yield f"{_size(idle)} is in {len(idle):,} with no activity for {_IDLE_DAYS} days."
    yield ""
    homes = {session.home for session in sessions}
    rows = [
        Row(each.id, each.tool, each.bytes, each.last, _note(each, names_home=len(homes) > 1))
        for each in sessions
    ]
    yield from table_lines(rows, top, _MORE)
    yield ""
    if any(map(_can_be_pruned, stored)):
        yield "`agentfootprint prune` takes the same selection, such as --idle 30d."
    if len(stored) < len(sessions):
        yield "`agentfootprint restore` puts one back, and `agentfootprint history` reads one."


def _can_be_pruned(session: ListedSession) -> bool:
    product = PRODUCT_OF_SCHEME.get(scheme_of(session.home))
    return product is None or product.can_be_pruned


def _size(sessions: Sequence[ListedSession | ArchivedSession]) -> str:
    return format_bytes(sum(session.bytes for session in sessions))


def _note(session: ListedSession | ArchivedSession, *, names_home: bool) -> str:
    notes = [f"in {session.home}"] if names_home and session.home else []
    if isinstance(session, ArchivedSession):
        part = "older checkpoints" if session.trim else "archived"
        notes.append(f"{part} in {session.snapshot}")
    if session.needs:
        notes.append(f"needs {some_of(session.needs)}")
    notes += (f"{key}={value}" for key, value in session.metadata.items())
    return f"({'; '.join(notes)})" if notes else ""
