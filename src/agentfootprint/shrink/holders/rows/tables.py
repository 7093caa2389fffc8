"""What a schema says of a table, and a choice of its rows."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from agentfootprint.frameworks.session_rules import Via
from agentfootprint.frameworks.sessions.parts import RowsPart
from agentfootprint.sources.sql import Row, quoted

_PLAIN_TYPES = {str, int, float, bytes}


class Link(Struct, frozen=True):
    """A foreign key: the `columns` of a row of `child` hold the `keys` of a row of `parent`."""

    child: str
    columns: tuple[str, ...]
    parent: str
    keys: tuple[str, ...]
    is_optional: bool = False
    """Whether the columns are set to NULL when the parent's row is deleted."""
    child_schema: str | None = None
    """Set if the child lies in another schema than the parent."""


class Table(Struct):
    name: str
    types: dict[str, str]
    """Each column that can be written, in order, with its type. Generated ones are left out."""
    indexes: list[tuple[str, ...]]
    """The columns of each index that covers all rows."""
    unique: list[tuple[str, ...]]
    primary_key: tuple[str, ...]
    counter: str | None
    """An integer primary key that the database gives out itself."""
    locator: str | None
    """The hidden column that says where a row lies: its rowid or ctid."""

    def column(self, name: str) -> str:
        """A column, as it must be written in a query."""
        return f"{quoted(self.name)}.{quoted(name)}"

    def is_indexed_by(self, columns: tuple[str, ...]) -> bool:
        """Whether rows can be looked up by these columns, of which the last tells most."""
        return any(columns[-1] in index and _leads(columns, index) for index in self.indexes)


def _leads(columns: tuple[str, ...], index: tuple[str, ...]) -> bool:
    return set(index[: index.index(columns[-1])]) <= set(columns)


class Keying(NamedTuple):
    """How some of a table's rows are told from the others."""

    table: str
    session: tuple[str, ...]
    """The columns that tell a session, which are those of `via`'s table if there is one."""
    via: Via | None = None
    subset: tuple[str, ...] = ()
    """For a trim, further columns of the table itself."""


Choice = dict[Keying, list[Row]]
"""Rows of several tables: for each keying, the values of its session and subset columns."""


def plain_key(key: Row) -> Row:
    """A key with values such as UUIDs as text, which a description and a query can both hold."""
    if _PLAIN_TYPES.issuperset(map(type, key)):
        return key
    return tuple(each if type(each) in _PLAIN_TYPES else str(each) for each in key)


def choice_of(parts: Iterable[RowsPart]) -> Choice:
    choice: Choice = {}
    for part in parts:
        rule, key = part.rule, plain_key(part.key)
        keying, keys = Keying(rule.table, tuple(rule.session.split()), rule.via), [key]
        if only := part.only:
            keying, keys = keying._replace(subset=only.columns), [key + end for end in only.keys]
        choice.setdefault(keying, []).extend(keys)
    return choice


def merged(choices: Iterable[Choice]) -> Choice:
    together: Choice = {}
    for choice in choices:
        for keying, keys in choice.items():
            together.setdefault(keying, []).extend(keys)
    return together
