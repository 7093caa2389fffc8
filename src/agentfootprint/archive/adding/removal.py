"""Removing sources: the one step that could lose data, so every doubt keeps the file.

`choose_removable` runs before the snapshot is committed, since the snapshot records whether it is
an only copy. After the commit, `read_back` proves that each copy is whole. `remove_sources` then
looks at each file once more, just before it deletes it.
"""

import os
import time
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from pathlib import Path

from agentfootprint.archive.adding.file_groups import FileGroup, group_at, last_written, write_state
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.chunks.segments import read_file
from agentfootprint.archive.format.snapshot import SnapshotEntry
from agentfootprint.archive.progress import ProgressMeter
from agentfootprint.archive.results import Added, Note
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.frameworks.sessions.needs import SessionNeeds
from agentfootprint.frameworks.settings import SettingsFinder
from agentfootprint.sources.files import windows


def choose_removable(
    groups: list[FileGroup], roots: Sequence[Path], quiet_for: timedelta, added: Added
) -> list[FileGroup]:
    """The groups that may go. Each of the others is noted in `added`, with the reason."""
    settings, open_files = SettingsFinder(), OpenFiles()
    in_git = cache(_lies_in_git_folder)

    def own_reason(group: FileGroup) -> str | None:
        path = group[0].path
        if tool := settings.tool_of(path):
            return f"it holds {tool}'s settings or memory"
        if path.name == ".git" or in_git(path.parent):
            return "it is part of a Git repository"
        if time.time() - last_written(group) < quiet_for.total_seconds():
            return "it was written recently"
        return "it is open" if open_files.include(group) else None

    # A file may stay for its own sake, or because a file that stays needs it.
    reasons = {group[0].path: own_reason(group) for group in groups}
    needs = SessionNeeds([path for path, reason in reasons.items() if not reason], roots)
    removable = []
    for group in groups:
        if reason := reasons[group[0].path] or needs.reason_to_keep(group[0].path):
            added.kept.append(Note(group[0].shown, reason))
        else:
            removable.append(group)
    return removable


def _lies_in_git_folder(folder: Path) -> bool:
    """Whether a folder is, or is inside, Git's own storage.

    That is told by content too, since tools give their repositories other names than `.git`.
    """
    return any(
        above.name == ".git" or all(os.path.lexists(above / part) for part in ("HEAD", "objects"))
        for above in (folder, *folder.parents)
    )


def read_back(
    groups: list[FileGroup],
    entries: list[SnapshotEntry],
    packs: Packs,
    meter: ProgressMeter,
    added: Added,
) -> list[FileGroup]:
    """The groups whose copies can be read back whole.

    `entries` and `packs` must be fresh from the repository, so that what is checked is what was
    stored and not what is still in memory.
    """
    by_path = {entry.path: entry for entry in entries}
    whole = []
    for group in groups:
        try:
            for source in group:
                entry = by_path[source.name]
                original = by_path.get(entry.target, entry)  # A hard link has no bytes of its own.
                for data in read_file(packs, original):
                    meter.advance(len(data))
        except DamageError as error:
            added.warnings.append(
                f"{group[0].shown} was kept, as its copy does not read back: {error}."
            )
        except FootprintError as error:
            added.warnings.append(f"{error} No more sources were removed.")
            break
        else:
            whole.append(group)
    return whole


def remove_sources(groups: list[FileGroup], roots: Sequence[Path], added: Added) -> None:
    """Delete the groups that were read back, unless there is a reason to keep them by now.

    What sessions need of each other is read afresh, since one may have been forked in the meantime.
    """
    needs, open_files = SessionNeeds([group[0].path for group in groups], roots), OpenFiles()
    for group in sorted(groups, key=lambda group: needs.removal_order(group[0].path)):
        main = group[0]
        try:
            reason = needs.reason_to_keep(main.path) or _late_reason(group, open_files)
            if reason is None:
                _remove(group, added)
                continue
            added.kept.append(Note(main.shown, reason))
        except OSError as error:
            added.warnings.append(f"Could not remove {main.shown}: {error.strerror}.")
        needs.keep(main.path)
    removed = set(added.removed)
    gone = (source.status for group in groups for source in group if source.shown in removed)
    size_by_identity = {(status.st_dev, status.st_ino): status.st_size for status in gone}
    added.removed_bytes = sum(size_by_identity.values())


def _late_reason(group: FileGroup, open_files: OpenFiles) -> str | None:
    """A reason to keep the group that may have arisen since it was chosen."""
    if open_files.include(group):
        return "it is open"
    return None if _is_unchanged(group) else "it changed after it was read"


def _remove(group: FileGroup, added: Added) -> None:
    # The database goes before its log. If we were killed after removing only the log, the database
    # would look whole and yet lack its latest transactions.
    for source in group:
        windows.make_removable(source.path)
        source.path.unlink()
        added.removed.append(source.shown)


def _is_unchanged(group: FileGroup) -> bool:
    now = group_at(group[0].path, group[0].name)
    if write_state(now) != write_state(group):
        return False
    # A program can set mtime back, but not ctime. For a file with several links ctime says nothing,
    # since our removing one of the others changes it too.
    return all(
        old.status.st_nlink > 1 or old.status.st_ctime_ns == new.status.st_ctime_ns
        for old, new in zip(group, now, strict=True)
    )
