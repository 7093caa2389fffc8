"""What the commands that list and change sessions report. These fields are the JSON contract."""

import os

from msgspec import Struct

from agentfootprint.core.text import valid_text


class ListedSession(Struct, kw_only=True):
    """One session of a store."""

    id: str
    tool: str
    bytes: int
    last: float | None
    """The last activity, in seconds since 1970."""
    needs: list[str]
    home: str = ""
    """The database or folder within which `id` is unique. Empty if it is unique anywhere."""
    metadata: dict[str, str] = {}


class SessionList(Struct, kw_only=True):
    """A store's sessions, largest first."""

    schema_version: int = 1
    sessions: list[ListedSession] = []
    warnings: list[str] = []


class Left(Struct, frozen=True):
    """A session that was chosen, and was not removed or restored."""

    name: str
    why: str


class Outcome(Struct, kw_only=True):
    """The result of `prune` or `restore`. In a dry run, it is what would happen."""

    schema_version: int = 1
    dry_run: bool = False
    before: int = 0
    after: int = 0
    """The store's size in bytes, without an archive that lies in it."""
    sessions: list[str] = []
    """Those that were removed, trimmed or restored."""
    left: list[Left] = []
    snapshot: str | None = None
    trimmed: bool = False
    """Whether the sessions only lost their older checkpoints."""
    put_back: list[str] = []
    """Sessions that were found to be needed after they had gone, and are back."""
    reusable: int = 0
    """The bytes that a database keeps and can fill again. It is an estimate."""
    room: int = 0
    """The free bytes that the work needs for a while, beside the store."""
    notes: list[str] = []
    warnings: list[str] = []
    failures: list[str] = []
    """What went wrong. With none, all that is in `left` was spared by a rule."""


def shown(text: str) -> str:
    """An id or a sentence, which may hold a file's undecodable name, as valid text."""
    return valid_text(os.fsencode(text))


def cause_of(error: Exception) -> str:
    """An error as the end of a sentence."""
    if isinstance(error, OSError) and error.strerror:
        return shown(f"{error.strerror} ({error.filename})" if error.filename else error.strerror)
    return shown(str(error)).rstrip(".")
