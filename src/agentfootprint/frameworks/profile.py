"""How a tool's stores are recognised and labelled, and what its users can do about them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from agentfootprint.frameworks.fields import Field as Field
from agentfootprint.frameworks.history.general import GeneralReader
from agentfootprint.frameworks.history.reader import Reader
from agentfootprint.frameworks.leftovers import Leftovers
from agentfootprint.frameworks.session_rules import SessionRules
from agentfootprint.frameworks.slim_rules import Rule

Channel = Literal["state", "conversation", "debug", "artifacts", "other"]


@dataclass(frozen=True)
class Layout:
    """One kind of table or JSON record, known by the columns or top-level keys that it has."""

    fields: str
    """Separated by spaces. Where several layouts fit, the one that names the most wins."""
    channel: Channel
    session: Field | None = None
    type: Field | None = None
    time: Field | None = None
    """Gives ISO 8601 text, or seconds or milliseconds since 1970."""
    replaces: Field | None = None
    """Gives an id where each record supersedes the last one with that id."""
    table: str | None = None
    """The table's name, for columns so plain that they prove nothing."""
    check: Callable[[dict[str, Any]], bool] | None = None
    """A test of a record's values, for keys so plain that they prove nothing."""
    begins: re.Pattern[bytes] | None = None
    """For text and binary files, which have no `fields`: matches their first 4 KiB."""
    session_in_path: re.Pattern[str] | None = None
    """For a conversation spread over a folder: its first group is the session in a file's path."""
    content: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    """Gives what a record holds, where the tool packs it in a way of its own."""
    path: re.Pattern[str] | None = field(default=None, kw_only=True)
    """Must be found in the file's whole path. Without `fields` or `begins`, the layout then fits
    whatever a file holds, and in a database the tables that no other layout fits."""

    def session_of_file(self, path: str) -> str | None:
        """The session that a file's path names, if this layout goes by paths."""
        found = self.session_in_path.search(path) if self.session_in_path else None
        return found[1] if found else None


@dataclass(frozen=True)
class Remedy:
    """What to do about a finding, and what that costs."""

    action: str
    """What to do about what is stored already, if anything. `{smaller}` stands for the store's
    size without what the finding can recover, and `{reclaim}` for a sentence on how its database
    gives back the space of deleted rows."""
    cost: str
    command: str | None = None
    """To be pasted into a shell. It is repeated for each file, with `{store}` for the file and
    `{new_store}` for an unused name beside it. For `prune`, `{sessions}` is the store that holds
    the file's sessions, `{archive}` an archive beside that, and `{idle}` an age that suits it."""
    prevention: str = field(default="", kw_only=True)
    """What stops or slows the growth."""
    alternative: "Remedy | None" = field(default=None, kw_only=True)
    """Another action and command, which come first where `command` cannot run as printed."""


@dataclass(frozen=True)
class Location:
    """Where a tool keeps its stores. `root` starts with `~`, `APP` or `.`; `paths` are globs."""

    root: str
    """Empty for a place that only `override` can name."""
    paths: tuple[str, ...]
    """An empty one stands for the root itself. A database brings its log and index with it."""
    override: str | None = None
    """An environment variable that replaces the root."""


@dataclass(frozen=True)
class SettingsLocation(Location):
    """Where a tool keeps what outlives its sessions: configuration, instructions and memory.

    Such files are old because they are seldom edited, so no command removes them. In `paths`, `*`
    is the only wildcard, and a folder stands for all beneath it. They count in any folder that has
    the root's name, and anywhere at all if the root is `.` or `~`.
    """

    recognised_by: tuple[str, ...] = ()
    """Globs. A folder in which one matches is such a root, whatever its name."""


@dataclass(frozen=True)
class KeyRules:
    """What `erase --credentials` must know of a tool, beyond its settings."""

    login_tables: Mapping[str, str] = field(default_factory=dict)
    """The tables that hold the tool's own login, each with a column by which it is known."""
    login_files: re.Pattern[str] | None = None
    """Is found in the whole path of each other file that holds it."""
    digest: Callable[[dict[str, Any]], str | None] | None = None
    """Gives the hash, if any, by which other lines of a JSON Lines file refer to a record."""


@dataclass(frozen=True)
class Profile:
    """All that is known of one tool's stores.

    Register it under the `agentfootprint.profiles` entry point.
    """

    name: str
    layouts: tuple[Layout, ...] = ()
    remedies: Mapping[str, Remedy] = field(default_factory=dict)
    """By finding kind, or by "kind:mark" for files in which `mark` gave that word. A file also
    has the mark "database" or "file", which is tried first, and "sqlite" or a server's key, such as
    "postgres", last. On any other server each mark also comes after "server-" and, if `prune` works
    there, after "prunable-server-"."""
    mark: Field | None = None
    locations: tuple[Location, ...] = ()
    reader: type[Reader] = GeneralReader
    settings: tuple[SettingsLocation, ...] = ()
    sessions: SessionRules | None = None
    leftovers: Leftovers | None = None
    caches: tuple[str, ...] = ()
    """What the tool unpacks or caches for itself, which is `excluded` from every measurement.
    Each is the end of a file's or folder's path, wherever that lies. `*` is the only wildcard."""
    slim: tuple[Rule, ...] = ()
    """What the tool never reads back, and `slim` may remove."""
    keys: KeyRules = field(default=KeyRules(), kw_only=True)
