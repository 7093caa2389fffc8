"""Names as words of a command that is printed for pasting."""

import os
import shlex
from pathlib import Path


def quoted(word: str) -> str:
    return f'"{word}"' if os.name == "nt" else shlex.quote(word)


def path_word(path: Path) -> str:
    """A path is given in full where it could be taken for an option, a home folder or a URL."""
    word = str(path)
    could_mislead = word.startswith(("-", "~")) or ":" in word or "=" in word
    return quoted(str(path.absolute()) if could_mislead else word)
