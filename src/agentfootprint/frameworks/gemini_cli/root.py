"""Gemini CLI's folder, and which sessions a running Gemini CLI may have open."""

import os
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import psutil

from agentfootprint.frameworks.gemini_cli.retention import expiry
from agentfootprint.frameworks.session_root import Root, Use, named_by

_SCRIPT = re.compile(r"(?:^|[/\\])gemini(?:\.js|\.exe|-cli[/\\].*\.js)?$")
_CLOCK_ERROR = 2
"""Seconds. The system gives a process's start only roughly."""


def _uses(root: Path) -> Iterator[Use]:
    """It keeps no file open and leaves no note. But it writes to a chat when it opens one."""
    for process in psutil.process_iter(["cmdline", "cwd", "create_time"]):
        command, folder = process.info["cmdline"] or [], process.info["cwd"]
        # The program and, if that is Node.js, its script.
        programs = [word for word in command if not word.startswith("-")][:2]
        if folder and any(map(_SCRIPT.search, programs)):
            yield Use(
                f"Gemini CLI may have it open, as process {process.pid}",
                metadata={"project": sha256(os.fsencode(folder)).hexdigest()},
                active_since=(process.info["create_time"] or 0) - _CLOCK_ERROR,
            )


ROOT = Root(
    ".gemini",
    paths=("tmp",),
    signs=("tmp/*/.project_root", "tmp/*/chats/session-*"),
    here=lambda: named_by("GEMINI_CLI_HOME", "~", ".gemini"),
    uses=_uses,
    expiry=expiry,
)
