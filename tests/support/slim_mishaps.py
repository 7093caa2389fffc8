"""The kills and full disks of `support.mishaps`, for slim and its undo.

python -m support.slim_mishaps SCENARIO FOLDER
"""

import itertools
import shutil
import sys
from pathlib import Path

from agentfootprint import Archive, list_sessions, plan_restore, read_history
from support.mishaps import _at_each_fullness, _Disk, _killed_at
from support.prunable import contents, execute
from support.slimmable import add_session, chroma_folder, plan, slim, transcript


def _store(folder):
    """It needs each kind of change that is made to files."""
    store = folder / "store"
    add_session(store / ".claude", 1)
    chroma_folder(store / "vectors")
    logs = store / "logs_2.sqlite"
    execute(
        logs, "CREATE TABLE logs (id INTEGER PRIMARY KEY, ts, ts_nanos, level, target, thread_id)"
    )
    execute(logs, "INSERT INTO logs VALUES (1, 0, 0, 'INFO', zeroblob(30000), NULL)")
    return store


def _as_its_tools_see(store):
    listed = list_sessions(store / ".claude")
    said = read_history(transcript(store / ".claude", 1), isolate=False).conversations
    return sorted(each.id for each in listed.sessions), listed.warnings, said


def _undo(store, archive, snapshot):
    return plan_restore(store, archive, snapshot=snapshot).apply()


def _undo_all(store, place):
    if (place / "snapshots").is_dir():
        for each in sorted(Archive(place).list().snapshots, key=lambda s: s.time, reverse=True):
            assert _undo(store, Archive(place), each.id).failures == []


def _kill_slims(folder, *, archived):
    store, place = _store(folder), folder / "archive"
    pristine = shutil.copytree(store, folder / "pristine")
    whole, seen = contents(store), _as_its_tools_see(store)
    size, slimmed = slim(store).after, contents(store)
    for number in itertools.count():
        for each in (store, place):
            shutil.rmtree(each, ignore_errors=True)
        shutil.copytree(pristine, store)

        def slimming(progress=None):
            return plan(store, Archive(place) if archived else None, recover=True).apply(progress)

        was_killed = _killed_at(number, slimming, folder)
        assert _as_its_tools_see(store) == seen, number
        outcome = slimming()
        assert (outcome.failures, outcome.left, outcome.after) == ([], [], size), (number, outcome)
        assert contents(store) == slimmed, number
        if archived:
            _undo_all(store, place)
            assert contents(store) == whole, number
        if not was_killed:
            break
    return number


def kill_slim(folder):
    return _kill_slims(folder, archived=True)


def kill_slim_without_archive(folder):
    return _kill_slims(folder, archived=False)


def kill_undo(folder):
    store, archive = _store(folder), Archive(folder / "archive")
    whole, seen = contents(store), _as_its_tools_see(store)
    snapshot = slim(store, archive).snapshot
    slimmed = shutil.copytree(store, folder / "slimmed")

    def undoing(progress=None):
        return plan_restore(store, archive, snapshot=snapshot, recover=True).apply(progress)

    for number in itertools.count():
        was_killed = _killed_at(number, undoing, folder)
        assert _as_its_tools_see(store) == seen, number
        assert undoing().failures == [], number
        assert contents(store) == whole, number
        if not was_killed:
            break
        shutil.rmtree(store)
        shutil.copytree(slimmed, store)
    return number


def full_store(folder):
    """With no byte free, the deletions make the room that the other steps need."""
    disk = _Disk(folder)
    store, place = _store(disk.path), folder / "archive"
    whole = contents(store)
    disk.leave(0)
    outcome = slim(store, Archive(place))
    assert (outcome.failures, outcome.left, outcome.room) == ([], [], 0), outcome
    assert outcome.after < outcome.before / 2, outcome
    disk.clear()
    _undo_all(store, place)
    assert contents(store) == whole
    return 1


def _slim_on_a_full_disk(disk, store, place, **options):
    whole = contents(store)

    def undo():
        assert plan(store, **options).changed == []
        _undo_all(store, place)
        assert contents(store) == whole
        shutil.rmtree(place)

    return _at_each_fullness(disk, lambda: slim(store, Archive(place), **options), undo)


def full_with_nothing_to_delete(folder):
    disk, skip = _Disk(folder), ["claude-code-logs", "chroma-orphans"]
    return _slim_on_a_full_disk(disk, _store(disk.path), folder / "archive", skip=skip)


def full_store_and_archive(folder):
    disk = _Disk(folder)
    return _slim_on_a_full_disk(disk, _store(disk.path), disk.path / "archive")


def full_on_undo(folder):
    disk, archive = _Disk(folder), Archive(folder / "archive")
    store = _store(disk.path)
    whole = contents(store)
    slim(store, archive)

    def slim_again():
        assert contents(store) == whole
        slim(store, archive)

    def undoing():
        outcome = _undo(store, archive, "latest")
        outcome.left = []  # What an earlier try put back is named there.
        return outcome

    return _at_each_fullness(disk, undoing, slim_again)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](Path(sys.argv[2])))
