"""What a tool stores and never reads back, which `slim` may therefore remove."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from agentfootprint.frameworks.leftovers import Leftovers
from agentfootprint.sources.sql import Row, Sql


class CannotSlimError(Exception):
    """A rule leaves a file or a database alone. The message is a clause that says why."""


class UnknownFormatError(CannotSlimError):
    """It is not in a format on which the rule was proved. The message says what differs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    """One kind of waste. The subclasses say how it is found and taken out."""

    name: str
    """Unique among all tools' rules, such as `codex-logs`. Users give it to `--skip`."""
    removes: str
    """A phrase in lower case, such as "the second copy of each tool result"."""
    price: str
    """What the user loses, in whole sentences."""
    proved_on: tuple[str, ...]
    """The releases that were seen to work as before afterwards, such as "Codex 0.98.0"."""
    findings: str = ""
    """The kinds of finding for which `scan` advises this rule, separated by spaces."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FileRule(Rule):
    """A rule for each file whose path it knows.

    Such a file is changed only if it is quiet, no process has it open, and the session that it
    belongs to is not in use. If the tool's sessions have a `Root`, the file must lie in one.
    """

    path: re.Pattern[str]
    """Searched for in the file's path, in which the tool's root has its usual name."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DeleteFiles(FileRule):
    """Files that go whole."""

    goes: Callable[[Path], bool] = lambda path: True
    """Looks at one file. It may raise CannotSlimError."""


Edit = Callable[[int, bytes], bytes]
"""Given where a line starts in the file, and the line with its ending, gives what takes its place.

That is the line itself to keep it, and nothing to drop it. It is called in several passes, so it
remembers nothing. It may raise CannotSlimError, and then the rule changes no line of that file.
"""

Editor = Callable[[Path], Edit | None]
"""Looks at one file as a whole. It gives None if nothing can go, and may raise CannotSlimError."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RewriteRecords(FileRule):
    """Lines of a JSON Lines file that are shortened or dropped.

    Several rules for one file apply in the profile's order, each to what the last one gave. Nothing
    may be left for a rule to do in a file that it has rewritten.
    """

    editor: Callable[[Path], Editor]
    """Given the tool's root, or else the file's folder, looks at whatever refers to its files.
    It is asked for the plan, and again before the files are rewritten."""
    alters_earlier_history: bool = False
    """Whether its price is that only a file's last conversation reads as before."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DeleteLeftovers(Rule):
    """The files that `scan` reports as a tool's leftovers."""

    leftovers: Leftovers
    operation: Callable[[Path, set[str]], None] | None = None
    """The tool's own way to remove them, given the store's folder and their paths within it. It
    must take no other files, since only these have been archived. It may raise CannotSlimError."""
    require: Callable[[Path], None] = lambda folder: None
    """Raises CannotSlimError if the plan should leave this folder, as for a missing library."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RowRule(Rule):
    """A rule for each database that has `table`, with `columns`.

    All rules see the database as it was before any of them. Where two choose one row, a deletion
    wins, and of two new values for one cell the first. A table is left if changing it would fire a
    trigger, outdate a full-text index or break a foreign key.
    """

    table: str
    columns: str
    """Separated by spaces. They tell the table from another tool's."""
    key: str
    """The columns of a unique index, separated by spaces. In SQLite, `rowid` will also do."""
    session: str | None = None
    """The column that holds a row's session."""
    database: str | None = None
    """A glob for the database's file name. Without one, any SQLite or PostgreSQL database."""
    require: Callable[[Sql], None] = lambda sql: None
    """Raises CannotSlimError if the database should be left, as for an unknown schema."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DeleteRows(RowRule):
    """Rows that go whole."""

    choose: Callable[[Sql, float], Iterable[Row]]
    """Gives the keys of the rows that can go. It only reads. Its second argument is the time, in
    seconds since 1970, after which a write means that a session is not quiet."""
    reads: str = ""
    """The other tables that `choose` goes by, separated by spaces. Each has the column `session`.

    A server is written to all the time, so there a session is left if any of its rows in these has
    changed since the plan. A rule with no `session` is for SQLite alone.
    """


@dataclass(frozen=True, kw_only=True, eq=False)
class RewriteCells(RowRule):
    """Cells of one column that are shortened. Only SQLite has these."""

    column: str
    rewrite: Callable[[Sql, float], Iterable[tuple[Row, str | bytes]]]
    """Gives the key and the new value of each cell that changes. It is called as `choose` is."""
