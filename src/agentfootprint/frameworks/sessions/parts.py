"""A session, and the parts that it is made of."""

from pathlib import Path

from msgspec import Struct

from agentfootprint.frameworks.session_rules import Lines, Rows, Subset


class FilePart(Struct, frozen=True):
    """A whole file. A link counts as itself, not as what it points to."""

    path: Path
    bytes: int


class RowsPart(Struct):
    """The rows of one table that have one key. `rows.condition` selects them."""

    database: Path | str
    """A SQLite file, or a server's name and a schema, joined by `#`."""
    rule: Rows
    key: tuple[object, ...]
    """The values of the rule's `session` columns."""
    count: int = 0
    bytes: int = 0
    """The size of their cells, without indexes and page overhead."""
    only: Subset | None = None
    """Narrows the part to some of those rows, which `count` and `bytes` then describe."""


class LinesPart(Struct):
    """The lines of one index file whose `session` field gives `key`."""

    path: Path
    rule: Lines
    key: str
    count: int = 0
    bytes: int = 0


Part = FilePart | RowsPart | LinesPart


def path_of(part: Part) -> Path | None:
    """The file that holds a part, unless a server does."""
    if isinstance(part, RowsPart):
        return part.database if isinstance(part.database, Path) else None
    return part.path


class Session(Struct):
    """All that belongs to one session, with its sub-agents."""

    id: str
    tool: str
    home: str = ""
    """The database or folder within which `id` is unique. Empty if it is unique anywhere."""
    last: float | None = None
    """The last activity, in seconds since 1970."""
    metadata: dict[str, str] = {}
    needs: set[str] = set()
    """The sessions that it cannot be resumed without. They may be missing from the store."""
    includes: set[str] = set()
    """The ids of the sessions that are part of this one."""
    parts: list[Part] = []
    unreadable: Path | None = None
    """A file of its own that could not be read, so that `needs` may be incomplete."""
    kept_because: str | None = None
    """Why it must not be removed, if that could break something that was not searched."""

    @property
    def bytes(self) -> int:
        return sum(part.bytes for part in self.parts)


class Catalog(Struct):
    """A store's sessions, largest first."""

    sessions: list[Session]
    warnings: list[str]
    """What could not be read. While there are any, a session may have more parts or needs."""
    unread: set[str] = set()
    """The files, folders and databases that the warnings are about."""
    databases: set[Path | str] = set()
    """Those that have a known tool's tables, even empty ones."""
