"""Reading a value from the JSON files in which a tool keeps its settings."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from agentfootprint.frameworks.fields import nested

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//.*|/\*[\s\S]*?(?:\*/|\Z)')


def setting(files: Iterable[Path], *keys: str) -> object:
    """The value at a path of keys in the first file that has one, or None. Comments are allowed.

    Raises:
        ValueError: A file exists and cannot be read. The message names it.
    """
    for path in filter(Path.is_file, files):
        try:
            text = path.read_text(encoding="utf-8-sig")
            document = json.loads(_STRING_OR_COMMENT.sub(r"\1", text).strip() or "{}")
        except (OSError, ValueError, RecursionError) as error:
            raise ValueError(f"{path} cannot be read ({error})") from error
        if isinstance(document, dict) and (value := nested(document, *keys)) is not None:
            return value
    return None
