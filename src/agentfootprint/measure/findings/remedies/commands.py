"""The commands whose effect can be told beforehand. A new one is a line and an estimate."""

from collections.abc import Callable
from typing import NamedTuple

from agentfootprint.frameworks.commands import MIGRATE
from agentfootprint.measure.findings.remedies.compact_size import STOCK_TABLES, compact_size
from agentfootprint.measure.findings.remedies.stores import Stores

Bounds = tuple[float, float]
"""The least and the most that a size can be."""


class Command(NamedTuple):
    """What is known of a command, beyond its text."""

    size_after: Callable[[Stores, str], Bounds | None] = lambda stores, name: None
    """What a file takes afterwards, with all that the command adds, if that can be told."""
    tables: frozenset[str] | None = None
    """The only tables that it helps, if it does not help all."""


COMMANDS = {
    MIGRATE: Command(lambda stores, name: compact_size(stores.evidence, name), STOCK_TABLES),
}
"""By the text that a remedy gives as its `command`."""
