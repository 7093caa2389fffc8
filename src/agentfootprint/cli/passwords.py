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
    from agentfootprint.archive import Archive

    password = os.environ.get("AGENTFOOTPRINT_PASSWORD")
    if password_file is not None:
        text = password_file.read_text(encoding="utf-8-sig", errors="surrogateescape")
        password = text.partition("\n")[0]
    can_ask = sys.stdin is not None and sys.stdin.isatty()
    if encrypt and password is None:
        if not can_ask:
            raise UsageError(
                "--encrypt needs a terminal, --password-file or AGENTFOOTPRINT_PASSWORD."
            )
        if (password := getpass("Password: ")) != getpass("Once more: "):
            raise UsageError("The two passwords differ.")
    return Archive(location, password, ask_password=getpass if can_ask else None)
