"""A command that was typed in one folder, made fit to run in another."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from agentfootprint.core.errors import UsageError

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SCRIPT = re.compile(r"[^-\s]\S*\.(py|sh|js|mjs|ts|rb)")


def anchor(command_line: str) -> tuple[list[str], dict[str, str]]:
    """Its words, with paths made absolute, and the variables that it sets or needs."""
    try:
        words = shlex.split(command_line.replace("\\", "/") if os.name == "nt" else command_line)
    except ValueError as error:
        raise UsageError(f"Cannot read the command {command_line!r}: {error}.") from None
    variables = {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = _absolute(value)
    if not words:
        raise UsageError("The adapter's command is empty.")

    program = shutil.which(_absolute(words[0]) if os.sep in words[0] else words[0])
    if program is None:
        raise UsageError(
            f"Cannot run {words[0]}: there is no such program, or it is not executable."
        )
    anchored = [str(Path(program).absolute())]  # Not resolved: a venv's Python is a link.
    for previous, word in pairwise(words):
        if previous == "-m":  # Python looks for a module in the working folder.
            variables.setdefault("PYTHONPATH", str(Path.cwd()))
            anchored.append(word)
        elif word.startswith("-") and "=" in word:
            option, _, value = word.partition("=")
            anchored.append(f"{option}={_absolute(value)}")
        else:
            anchored.append(_absolute(word))
    if words[1:] and _SCRIPT.fullmatch(words[1]) and not Path(anchored[1]).exists():
        raise UsageError(f"The adapter {words[1]} does not exist in {Path.cwd()}.")
    return anchored, variables


def _absolute(word: str) -> str:
    """A bare folder name stays a word, as in `uv run` beside a folder called run."""
    with suppress(OSError, RuntimeError):  # Too long for a name, or no such user.
        path = Path(word).expanduser()
        if path.is_file() or (path.is_dir() and ("/" in word or word in (".", ".."))):
            return os.path.normpath(path.absolute())
    return word


def installations(program: Path) -> Iterator[Path]:
    """The folders that a program runs from: its own, and that of each link's target."""
    while True:
        prefix = program.parent.parent
        installed = program.parent.name in ("bin", "shims") and prefix != Path.home()
        yield prefix if installed else program.parent
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent / program.readlink()))
