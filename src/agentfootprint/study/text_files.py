"""Files that the user names."""

from pathlib import Path

from agentfootprint.core.errors import UsageError


def read_text(path: Path) -> str:
    """With line endings as they are, since a quoted cell may hold one."""
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist.") from None
    except IsADirectoryError:
        raise UsageError(f"{path} is a folder, not a file.") from None
    except UnicodeDecodeError:
        raise UsageError(
            f'{path} is not UTF-8 text. Save it as UTF-8, which Excel calls "CSV UTF-8".'
        ) from None
