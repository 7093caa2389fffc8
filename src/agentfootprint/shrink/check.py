"""Checking that the sessions that stay read as before, at a cost in step with what could harm them.

A holder removes a session's rows in one transaction, and refuses if that would take any others. So
a session that lies in one database needs a check only if it was trimmed. Sessions that are spread
over files are listed afresh.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from agentfootprint.frameworks.sessions.parts import FilePart, LinesPart, RowsPart, Session
from agentfootprint.shrink.asking import flaw_of
from agentfootprint.shrink.holders.kinds import Holders
from agentfootprint.shrink.removal import Reasons, Removal, SessionKey, key_of
from agentfootprint.shrink.sparing import needs_of, rules_of


def is_spread(tool: str) -> bool:
    """Whether a tool's sessions can have parts in several holders, or need each other."""
    rules = rules_of(tool)
    return bool(rules.files or rules.lines) or any(rule.needs for rule in rules.rows)


def outline(session: Session) -> Counter[str]:
    """How much a session has in each place: a file's bytes, or a number of lines or rows."""
    amounts: Counter[str] = Counter()
    for part in session.parts:
        if isinstance(part, FilePart):
            amounts[str(part.path)] += part.bytes + 1  # An empty file counts too.
        elif isinstance(part, LinesPart):
            amounts[str(part.path)] += part.count
        else:
            amounts[f"table {part.rule.table} of {part.database}"] += part.count
    return amounts


def flaws_of_trims(holders: Holders, removals: Iterable[Removal]) -> Reasons:
    """The trimmed sessions that lack something that a remaining checkpoint is read from."""
    flaws = {}
    for removal in removals:
        part = removal.shares[0].parts[0]
        if removal.whole or not isinstance(part, RowsPart):
            continue
        if flaw := flaw_of(holders, removal.session, part):
            flaws[removal.key] = flaw
    return flaws


def still_wanted(after: Sequence[Session], gone: Iterable[Removal]) -> Reasons:
    """The removed sessions that were resumed or forked as they went, and those that they need."""
    removed = {removal.key: removal.session for removal in gone if removal.whole}
    wanted: Reasons = {}
    present = list(after)
    while present:
        session = present.pop()
        if (own := key_of(session)) in removed and own not in wanted:
            wanted[own] = "its tool wrote to it meanwhile"
            present.append(removed[own])
        for key in needs_of(session):
            if key in removed and key not in wanted:
                wanted[key] = f"session {session.id} now needs it"
                present.append(removed[key])
    return wanted


def losses(
    before: Iterable[Session], after: Iterable[Session], touched: Collection[SessionKey]
) -> list[str]:
    """A sentence for each other session that has less than it had, and no newer activity."""
    now = {key_of(session): session for session in after}
    sentences = []
    for session in before:
        current = now.get(key_of(session))
        if key_of(session) in touched or (current and (current.last or 0) > (session.last or 0)):
            continue
        if lost := outline(session) - (outline(current) if current else Counter()):
            sentences.append(
                f"Session {session.id} was not pruned, yet has less in {min(lost)} than it had. "
                "Its tool may have tidied up meanwhile."
            )
    return sentences
