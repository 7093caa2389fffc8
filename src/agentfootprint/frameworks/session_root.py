"""The folder in which a tool keeps its sessions, and what the tool's other files there tell."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Use:
    """A running program's claim on the sessions that fit all that is given."""

    reason: str
    """A clause in lower case, or one that begins with a name."""
    id: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    active_since: float | None = None


@dataclass(frozen=True)
class Root:
    """The folder that holds a tool's sessions. A file outside such a folder is never removed."""

    name: str
    """Its usual name. The rules see each file's path as if the folder had this name."""
    paths: tuple[str, ...]
    """Globs for the names, directly in it, of all that holds parts of sessions."""
    signs: tuple[str, ...]
    """Globs. A folder in which one matches is such a root, whatever its name."""
    here: Callable[[], Path | None]
    """Where it is for this user, going by the environment."""
    databases_here: Callable[[], Path | None] = lambda: None
    """The file or folder to which the environment moves the databases of the root that is here."""
    databases: Callable[[Path], Path | None] = lambda root: None
    """The folder to which a root's own settings move its databases."""
    rows_need_files: bool = False
    """Whether the databases only index the files, so that they hold no session whole."""
    sign_of_databases: str | None = None
    """A name that is in a root only if the release that wrote it keeps databases too."""
    uses: Callable[[Path], Iterable[Use]] = lambda root: ()
    """What is in use in a root, or in the folder of a database that lies in none."""
    expiry: Callable[[Path, Sequence[Path]], str | None] = lambda root, files: None
    """Given a root and a session's files, says if the tool's own retention will delete them."""


def named_by(variable: str, default: str = "", below: str = "") -> Path | None:
    """The path that an environment variable gives, or else `default`, with `below` added."""
    chosen = os.environ.get(variable) or default
    # `Path.expanduser` raises for a user who has no home.
    return Path(os.path.expanduser(chosen), below) if chosen else None  # noqa: PTH111
