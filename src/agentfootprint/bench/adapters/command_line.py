"""A command that was typed in one folder, made fit to run in another."""

import os
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.run.programs import find_program, looks_like_path, shown_program
from agentfootprint.sources.files.windows import IS_WINDOWS

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SCRIPT = re.compile(r"[^-\s]\S*\.(py|sh|js|mjs|ts|rb)")


def parse_adapter_command(command_line: str) -> tuple[list[str], dict[str, str]]:
    """Split a command line into its words and the variables that it sets or needs.

    Paths are made absolute, so that the command runs from any folder.
    """
    reader = shlex.shlex(command_line, posix=True)
    reader.whitespace_split, reader.commenters = True, ""
    if IS_WINDOWS:
        reader.escape = ""  # There, a backslash is part of a path.
    try:
        words = list(reader)
    except ValueError as error:
        raise UsageError(f"Cannot read the adapter's command: {error}.") from None
    variables = {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = _absolute_if_path(value)
    if not words:
        raise UsageError("The adapter's command is empty.")

    program = find_program(os.path.expanduser(words[0]))  # noqa: PTH111 - a Path drops "./"
    if program is None:
        raise UsageError(
            f"Cannot run {shown_program(words[0])}: there is no such program, or it is not "
            "executable."
        )
    anchored = [os.path.abspath(program)]  # noqa: PTH100 - not resolved, as a venv's Python is a link
    for previous, word in pairwise(words):
        if previous == "-m":  # Python looks for a module in the working folder.
            variables.setdefault("PYTHONPATH", str(Path.cwd()))
            anchored.append(word)
        elif word.startswith("-") and "=" in word:
            option, _, value = word.partition("=")
            anchored.append(f"{option}={_absolute_if_path(value)}")
        else:
            anchored.append(_absolute_if_path(word))
    if words[1:] and _SCRIPT.fullmatch(words[1]) and not Path(anchored[1]).exists():
        raise UsageError(f"The adapter {words[1]} does not exist in {Path.cwd()}.")
    return anchored, variables


def _absolute_if_path(word: str) -> str:
    """The absolute path that `word` names, or else `word` unchanged.

    A bare folder name stays a word, as in `uv run` beside a folder called run.
    """
    with suppress(OSError, RuntimeError):  # Too long for a name, or no such user.
        path = Path(word).expanduser()
        if path.is_file() or (path.is_dir() and looks_like_path(word)):
            return os.path.normpath(path.absolute())
    return word
