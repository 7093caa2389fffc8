"""Which sessions a running tool has open, even while it is idle and holds no file."""

import time
from pathlib import Path

from agentfootprint.frameworks.session_root import Use
from agentfootprint.frameworks.sessions.parts import Session, path_of
from agentfootprint.frameworks.sessions.roots import root_finders

_FRESH_SECONDS = 2


class InUse:
    """Asks each tool's profile what is in use. Asking can be slow, so an answer is briefly kept."""

    def __init__(self) -> None:
        self._finders = root_finders()
        self._uses: dict[tuple[str, Path], tuple[float, list[Use]]] = {}

    def reason(self, session: Session) -> str | None:
        """Why the session counts as in use, if it does."""
        if (finder := self._finders.get(session.tool)) is None:
            return None
        paths = filter(None, map(path_of, session.parts))
        for folder in {finder.holding(path) or path.parent for path in paths}:
            for use in self._uses_in(session.tool, folder):
                if _covers(use, session):
                    return use.reason
        return None

    def _uses_in(self, tool: str, folder: Path) -> list[Use]:
        asked_at, uses = self._uses.get((tool, folder), (float("-inf"), []))
        if time.monotonic() - asked_at > _FRESH_SECONDS:
            try:
                uses = list(self._finders[tool].rules.uses(folder))
            except OSError as error:
                uses = [Use(f"it is not known whether {tool} has it open ({error})")]
            self._uses[tool, folder] = time.monotonic(), uses
        return uses


def _covers(use: Use, session: Session) -> bool:
    return (
        (use.id in (None, session.id) or use.id in session.includes)
        and use.metadata.items() <= session.metadata.items()
        and (use.active_since is None or (session.last or 0) >= use.active_since)
    )
