"""Whether a tool's own retention would delete a session that was just restored."""

from collections.abc import Sequence
from pathlib import Path

from agentfootprint.frameworks.sessions.roots import root_finders


def expiry_warning(tool: str, files: Sequence[Path]) -> str | None:
    """Sentences that say so, and how to prevent it, given all the session's files."""
    finder = root_finders().get(tool)
    if finder is None or (root := next(filter(None, map(finder.holding, files)), None)) is None:
        return None
    try:
        return finder.rules.expiry(root, files)
    except (OSError, ValueError) as error:
        return f"It is not known whether {tool} will delete it again: {error}."
