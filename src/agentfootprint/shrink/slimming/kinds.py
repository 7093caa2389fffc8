"""The kinds of change that a slim makes."""

from pkgutil import resolve_name

from agentfootprint.core.errors import DamageError
from agentfootprint.shrink.slimming.change import Kind

KINDS = {
    "deleted": "files.deleting:Deleting",
    "leftovers": "files.leftovers:DeletingLeftovers",
    "rewritten": "files.rewriting:Rewriting",
    "sqlite": "rows.sqlite:SqliteSlimming",
    "postgres": "rows.postgres:PostgresSlimming",
}
"""The keys are stored in snapshots. Each class is made with no arguments."""


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise DamageError(f"This version cannot undo a change of the kind {name!r}.")
    kind: Kind = resolve_name(f"{__package__}.{KINDS[name]}")()
    return kind
