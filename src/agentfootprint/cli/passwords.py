"""Opening an archive, with its password from a file, the environment or a prompt."""

import os
import sys
from getpass import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from agentfootprint.core.errors import UsageError

if TYPE_CHECKING:
    from agentfootprint.archive import Archive

PasswordFile = Annotated[
    Path | None,
    Parameter(help="Its first line is the archive's password. Or set AGENTFOOTPRINT_PASSWORD."),
]


def open_archive(location: str, password_file: Path | None, *, encrypt: bool = False) -> "Archive":
    """The archive at `location`. With `encrypt`, a missing password is asked for twice."""
    from agentfootprint.archive import Archive

    password = os.environ.get("AGENTFOOTPRINT_PASSWORD")
    if password_file is not None:
        password = _read_password(password_file)
    can_ask = sys.stdin is not None and sys.stdin.isatty()
    if encrypt and password is None:
        if not can_ask:
            raise UsageError(
                "--encrypt needs a terminal, --password-file or AGENTFOOTPRINT_PASSWORD."
            )
        password = _ask_password()
        if password != _ask_password("Once more: "):
            raise UsageError("The two passwords differ.")
    return Archive(location, password, ask_password=_ask_password if can_ask else None)


def unlock_archive(
    location: str, password_file: Path | None, *, encrypt: bool = False
) -> "Archive":
    """As `open_archive`, but one that exists asks for its password now, before any long work."""
    from agentfootprint.archive.api import repository_of
    from agentfootprint.archive.storage.repository import is_archive

    archive = open_archive(location, password_file, encrypt=encrypt)
    if is_archive(location):
        repository_of(archive)
    return archive


def _read_password(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise UsageError(f"Cannot read the password file {file}: {error.strerror}.") from None
    password = text.partition("\n")[0]
    if "\0" in password:  # PowerShell's `>` writes UTF-16, which no typed password would match.
        raise UsageError(f"The password file {file} is not UTF-8 text.")
    return password


def _ask_password(prompt: str = "Password: ") -> str:
    try:
        return getpass(prompt)
    except EOFError:
        raise UsageError("No password was typed.") from None
