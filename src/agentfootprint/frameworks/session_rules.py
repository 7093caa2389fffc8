"""What belongs to a session, across files and databases, and which other sessions it needs."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from agentfootprint.frameworks.fields import Field
from agentfootprint.frameworks.session_root import Root
from agentfootprint.sources.sql import Row, Sql


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What a header, a row or a line tells about its session.

    A dotted path goes on into a cell that holds JSON. A field that is missing tells nothing.
    """

    time: Field | None = None
    """The latest of these times, and of its files' times, is the session's last activity."""
    needs: Field | None = None
    """Gives the id, or a list of the ids, of the sessions that it cannot be resumed without."""
    part_of: Field | None = None
    """Gives the id of the session that it stays and goes with, as a sub-agent with its parent."""
    metadata: Mapping[str, Field] = field(default_factory=dict)
    """By name. Under the name `*`, a field gives an object, and each of its members is taken."""


@dataclass(frozen=True)
class Files(Facts):
    """Files that each belong to one session as a whole.

    Fields are picked from the file's header: its first JSON line or, for a name that ends in
    `.json`, the whole document less its members of over 64 KiB. With no fields, it is not opened.
    """

    path: re.Pattern[str]
    """Searched for in a file's absolute path. Without `session`, the id is its group `id`, or
    else its first group. A group `part_of` names the session that this one is part of."""
    session: Field | None = None
    header_lines: int = 1
    """How many lines to pick fields from, for a tool that does not say all on the first."""
    mentions: re.Pattern[bytes] | None = None
    """Searched for in the whole file. The first group of each match, which may be up to 4 KiB
    long, is the id of a session that it needs."""
    metadata_files: Mapping[str, str] = field(default_factory=dict)
    """By name, the path from this file's folder to a file whose text is that metadata."""


@dataclass(frozen=True)
class Via:
    """A join: each row's `column` holds the unique `key` of a row of `table`."""

    column: str
    table: str
    key: str = "id"


@dataclass(frozen=True)
class Rows(Facts):
    """A table whose rows each belong to one session. A database that lacks it is passed over."""

    table: str
    session: str
    """The column that holds the id, in `via`'s table if there is one. Where it takes several
    columns to tell a session, they are separated by spaces, and the id joins them with `/`."""
    database: str | None = None
    """A glob for the database's file name. Without one, any SQLite or PostgreSQL database."""
    via: Via | None = None
    columns: str = ""
    """Further columns that the table must have, separated by spaces. They tell it from another
    tool's table, and a field that is a function can read them."""
    holder: str | None = None
    """The kind of holder that removes them, where deleting the rows is not enough."""
    postgres_facts: str | None = None
    """A query that lets a server sum up what the rows tell, so that it need not send each one.
    It selects the `session` columns and then `columns`, and the fields are picked from its rows."""


@dataclass(frozen=True, kw_only=True)
class SharedRows(Rows):
    """A table whose rows several sessions may use. A row goes with the last that does."""

    key: str
    """The column by which a row is referred to."""
    uses: str
    """A query for each pair of a session and a row that it uses, once, as the columns `session`
    and `used`. In it, `{chosen}` stands for a condition on the column named by `session`."""
    referrers: tuple[tuple[str, str], ...] = ()
    """Each table and column that can hold a `key`."""
    claims: str | None = None
    """A table that lists the same pairs as `uses`, in the columns named by `session` and `key`,
    and is indexed by `key`. With it, a scan tells whose each row is."""


@dataclass(frozen=True)
class Lines(Facts):
    """An index file whose JSON lines each belong to one session.

    In a file whose name ends in `.json`, the members of its one array count as the lines.
    """

    file: str
    """A glob for the file's path from the folder that holds the rules' `folders`."""
    session: Field


@dataclass(frozen=True)
class Subset:
    """Some of one session's rows in a table: those whose `columns` hold one of `keys`."""

    table: str
    columns: tuple[str, ...]
    keys: tuple[Row, ...]
    """Sorted, and all text. Several rows may share one."""
    count: int
    bytes: int


class CannotTrimError(Exception):
    """Nothing of a session is trimmed, since what stays might need it. The message says why."""


Trim = Callable[[Sql, Row, int], list[Subset]]
"""Given a session's key and how many checkpoints to keep, gives the rows that can go, if any.

It only reads, and must do so within one transaction. It may raise CannotTrimError.
"""

Flaw = Callable[[Sql, Row], str | None]
"""Given a session's key, says what a checkpoint of it is read from and is missing, if anything."""


@dataclass(frozen=True)
class Removed:
    """The latest removal from a session."""

    key: Row
    last: float | None
    """The session's last activity before it."""
    whole: bool


Reappeared = Callable[[Sql, Sequence[Removed]], list[Removed]]
"""Picks the removals since which a run has written something that needs what went."""


@dataclass(frozen=True, kw_only=True)
class Records(Rows):
    """Records that can be removed and put back. All of a tool's have the same `session`."""

    identity: str
    """The fields that tell a session's records apart, and its `time`, separated by spaces."""
    content: str
    """A field that each of the tool's own has. It is never read just to list them."""


class FoundRecord(NamedTuple):
    table: str
    fields: dict[str, Any]
    size: int


class RecordReader(Protocol):
    def __call__(
        self, rule: Rows, keys: Collection[Row], further: Collection[str] = ()
    ) -> Iterator[FoundRecord]:
        """Some sessions' records that fit a rule, with its fields and any of `further`."""


@dataclass(frozen=True)
class RecordRules:
    """A tool's sessions on a server without SQL. The functions are as in `SessionRules`."""

    rows: tuple[Rows, ...]
    """In each, `table` is a glob. A record goes by the first whose `session` and `columns` it has,
    and only those are read. They go in this order, so first come those that lead to a session."""
    usual_tables: tuple[str, ...] = ()
    """Names that show a database to be the tool's, even when it has no session left."""
    trim: Callable[[RecordReader, Row, int], list[Subset]] | None = None
    flaw: Callable[[RecordReader, Row], str | None] | None = None
    reappeared: Callable[[RecordReader, Sequence[Removed]], list[Removed]] | None = None


@dataclass(frozen=True)
class Attachments:
    """Files in a tool's root that sessions name, and that several of them may share."""

    named_by: re.Pattern[bytes]
    """Searched for in a session's stored bytes. Its group is a plain name."""
    path: str
    """From the root, with `{}` for that name."""


@dataclass(frozen=True, kw_only=True)
class TraceRows(Rows):
    """A table whose rows are about a session, and normally outlive it."""

    separator: str = ""
    """If given, the `session` column holds a namespace, whose components this joins."""
    content: str = ""
    """The column that holds text, if any."""


@dataclass(frozen=True, kw_only=True)
class Traces:
    """What a session leaves beyond its own parts. `prune` passes over these, and `erase` not."""

    logs: tuple[str, ...] = ()
    """Globs, from the root, for files of text in which a line names the session that it is on."""
    rows: tuple[TraceRows, ...] = ()
    """In the order in which they can be deleted."""
    attachments: tuple[Attachments, ...] = ()
    inherited: re.Pattern[bytes] | None = None
    """Finds marks in a session's stored bytes that a fork copies, and no other session has."""
    bookkeeping: tuple[str, ...] = ()
    """Globs for the names of files and tables that keep a session's id, and none of its content."""
    of_projects: tuple[str, ...] = ()
    """Globs for the whole paths of the tool's copies of a workspace, which no session owns."""


@dataclass(frozen=True)
class SessionRules:
    """All the parts of one tool's sessions. What no rule describes belongs to no session."""

    folders: tuple[str, ...] = ()
    """The names of the folders, side by side, that together hold all of the sessions' files."""
    files: tuple[Files, ...] = ()
    """The first whose `path` is found applies."""
    rows: tuple[Rows, ...] = ()
    """Each table before those that it refers to, which is the order in which rows can be deleted.
    Of several rules for one table, the first that fits applies."""
    shared: tuple[SharedRows, ...] = ()
    """In the order in which they can be deleted, after `rows`."""
    required: tuple[str, ...] = ()
    """The tables that each of its databases has. If any are given, a database that has only some,
    or whose other tables refer to the described ones, is named in a warning and not listed."""
    lines: tuple[Lines, ...] = ()
    local_ids: bool = False
    """Whether the application chooses the ids, so that two databases or folders may each have a
    session "1". Otherwise, parts with one id are one session wherever they lie."""
    listed_only: bool = False
    """For a tool that has not been seen to resume after a prune: `prune` refuses its sessions."""
    root: Root | None = None
    """For a tool that spreads each session over a folder of its own."""
    traces: Traces = Traces()
    trim: Trim | None = None
    """For a tool that keeps a session's earlier states beside its present one."""
    flaw: Flaw | None = None
    """Checks what a trim has left."""
    reappeared: Reappeared | None = None
    """For a tool whose runs write on after their session was removed, and notice nothing."""
    records: RecordRules | None = None
