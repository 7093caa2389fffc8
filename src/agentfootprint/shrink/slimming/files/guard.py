"""Which files a rule knows, and whether one may be changed now."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from agentfootprint.archive.adding.file_groups import SourceFile
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.archive.storage.paths import status_of
from agentfootprint.frameworks.sessions.in_use import InUse
from agentfootprint.frameworks.sessions.roots import root_finders
from agentfootprint.frameworks.slim_rules import CannotSlimError, FileRule, UnknownFormatError
from agentfootprint.shrink.holders.one_file import Stamp, is_being_written
from agentfootprint.shrink.removal import CHANGED
from agentfootprint.shrink.results import cause_of
from agentfootprint.shrink.slimming.change import Survey
from agentfootprint.shrink.sparing import files_of


class Roots:
    """Finds the folder from which a rule sees a file."""

    def __init__(self) -> None:
        self._finders = root_finders()

    def of(self, path: Path, rule: FileRule, tool: str) -> Path | None:
        """The tool's root or, for a tool with none, the file's folder. None if the rule misses."""
        if (finder := self._finders.get(tool)) is None:
            return path.parent if rule.path.search(path.as_posix()) else None
        root = finder.holding(path) or next(filter(finder.is_root, path.parents), None)
        if root and rule.path.search(f"/{finder.rules.name}/{path.relative_to(root).as_posix()}"):
            return root
        return None


class Guard:
    """Raises CannotSlimError for a file that a tool may be using."""

    def __init__(self, survey: Survey) -> None:
        self._quiet_seconds = survey.quiet_for.total_seconds()
        self.owners = {path: each for each in survey.catalog.sessions for path in files_of(each)}
        self._in_use, self._open_files = InUse(), OpenFiles()

    def sessions_of(self, path: Path) -> list[str]:
        return [self.owners[path].id] if path in self.owners else []

    def admit(self, path: Path, stamp: Stamp) -> None:
        """Refuse a file that has changed since it was stamped, or is not quiet."""
        if (status := status_of(path)) is None or Stamp(status) != stamp:
            raise CannotSlimError(CHANGED)
        owner = self.owners.get(path)
        if owner and (why := self._in_use.reason(owner)):
            raise CannotSlimError(why)
        last = max(status.st_mtime, (owner and owner.last) or 0)
        if self._quiet_seconds and time.time() - last < self._quiet_seconds:
            raise CannotSlimError("it was written recently (see --quiet-for)")
        refuse_if_open(path, status, self._open_files)

    def admit_all(self, stamps: Iterable[tuple[Path, Stamp]]) -> None:
        for path, stamp in stamps:
            self.admit(path, stamp)


def refuse_if_open(path: Path, status: os.stat_result, open_files: OpenFiles) -> None:
    if open_files.include([SourceFile(path, b"", status)]) or is_being_written(path):
        raise CannotSlimError("a process has it open")
    if not os.access(path.parent, os.W_OK):
        raise CannotSlimError("you may not write to its folder")


@contextmanager
def leaving_on_doubt(survey: Survey, path: Path) -> Iterator[None]:
    """Plan something for a path, or else say why it is left."""
    try:
        yield
    except FileNotFoundError:
        pass  # Its tool has removed it since the folder was listed.
    except UnknownFormatError as error:
        why = f"its format is not recognised: {cause_of(error)}"
        survey.left.append((survey.store.name_of(path), why))
    except (CannotSlimError, OSError) as error:
        survey.left.append((survey.store.name_of(path), cause_of(error)))
