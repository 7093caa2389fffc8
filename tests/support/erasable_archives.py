"""An archive with a marked session in it, and its erasure under kills and full disks.

python -m support.erasable_archives SCENARIO FOLDER [STRIDE]
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

from agentfootprint import Archive
from agentfootprint.archive.api import repository_of
from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.shrink.erasing.archives.plan import plan_archive_erasure
from agentfootprint.shrink.erasing.erasure import Chosen
from support.prunable import add_session, append_line, execute, prune, rollout, select, uid

MARKER = "planted-marker-of-session-two"


def marked_home(folder):
    """Session 2 has the marker in a file, an index's line and rows. Session 3 is a fork of 1."""
    home = folder / ".codex"
    for number in (1, 2, 3):
        add_session(home, number, 90, fork_of=1 if number == 3 else None, size=3000)
    with rollout(home, 2).open("a") as file:
        file.write(f'{{"text": "{MARKER}"}}\n')
    append_line(home, 2, MARKER)
    execute(home / "state_5.sqlite", "UPDATE threads SET title = ? WHERE id = ?", MARKER, uid(2))
    return home


def fill(archive, home):
    """Add the store whole, and then prune all of it. Gives the two snapshots' ids."""
    return archive.add(home).snapshot, prune(home, select(1, 2, 3), archive).snapshot


def planned(archive, selection, **others):
    return plan_archive_erasure(archive, Chosen(selection, **others))


def erase(archive, selection, **others):
    return planned(archive, selection, **others).apply(lambda *_: None)


def objects_with(archive, *texts):
    """The packs, of every edition, and the listings that have one of the texts once opened."""
    repository = repository_of(archive)
    packs = Packs(repository)
    opened = {name: packs.load(name).body for name in packs.sizes}
    opened |= {each: repr(repository.load(each)).encode() for each in repository.snapshot_ids()}
    return [name for name, data in opened.items() if any(t.encode() in data for t in texts)]


def _files_in(archive):
    listings = (archive.ls(each.id).entries for each in archive.list().snapshots)
    return sorted(sorted((entry.path, entry.bytes) for entry in each) for each in listings)


class _Rounds:
    """Each round starts from a copy of one archive, and must end as an undisturbed erasure does."""

    def __init__(self, folder, place):
        self._original, self._place = folder / "original", place
        self._scratch = folder / "scratch"
        self._scratch.mkdir()
        tempfile.tempdir = str(self._scratch)
        fill(Archive(self._original), marked_home(folder))
        self.reset()
        self.run()
        self._expected = _files_in(Archive(place))

    def reset(self):
        shutil.rmtree(self._place, ignore_errors=True)
        shutil.copytree(self._original, self._place)

    def run(self, progress=lambda *_: None):
        return planned(Archive(self._place), select(where={"title": MARKER})).apply(progress)

    def finish(self):
        archive = Archive(self._place)
        assert archive.verify().ok
        effect = self.run()
        assert (effect.failures, effect.left) == ([], []), effect
        assert objects_with(archive, MARKER, uid(2)) == []
        assert _files_in(archive) == self._expected
        assert archive.verify().ok
        debris = (self._scratch, self._place / "tmp", self._place / "leases")
        assert [path for folder in debris for path in folder.iterdir()] == []


def kill(folder, stride=1):
    """A step is a change to the archive, a write to an unpacked database, or a report."""
    from support.mishaps import _killed_at

    rounds = _Rounds(folder, folder / "archive")
    for number in itertools.count(0, stride):
        rounds.reset()
        was_killed = _killed_at(number, rounds.run, folder / "archive")
        rounds.finish()
        if not was_killed:
            break
    return number


def full_disk(folder, stride=1):
    from support.mishaps import _Disk

    disk, failures = _Disk(folder), 0
    rounds = _Rounds(folder, disk.path / "archive")
    for free in range(0, 49_152, 4096 * stride):
        rounds.reset()
        disk.leave(free)
        effect = rounds.run()
        assert bool(effect.failures) == bool(effect.left)
        failures += bool(effect.failures)
        assert effect.failures or objects_with(Archive(disk.path / "archive"), MARKER) == []
        disk.clear()
        rounds.finish()
    return failures


if __name__ == "__main__":
    print(globals()[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:])))
