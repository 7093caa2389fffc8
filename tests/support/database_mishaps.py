"""Real kills and really full disks, for the slim of a database and its undo. See `mishaps`.

python -m support.database_mishaps SCENARIO FOLDER ARGUMENT
"""

import itertools
import os
import shutil
import sys
from pathlib import Path

from agentfootprint import Archive
from agentfootprint.shrink.slimming.rows import edits, sqlite_undo
from support.mishaps import _at_each_fullness, _Disk, _killed_at, _succeeds
from support.prunable import contents
from support.slimmable_databases import files_in, make_database, planned, rows_in, undo

edits.BATCH_ROWS = 30


def _undo_all(store, archive):
    for snapshot in sorted(archive.list().snapshots, key=lambda each: each.time, reverse=True):
        assert undo(store, archive, snapshot.id).failures == []


def kill_slim(folder, mode):
    for number in itertools.count():
        store, archive = folder / f"store{number}", Archive(folder / f"archive{number}")
        database = make_database(store, mode)
        files, rows = files_in(store), rows_in(database)
        slim = planned(store, archive)
        was_killed = _killed_at(number, lambda _, slim=slim: slim.apply(), store)
        assert rows_in(database)["notes"] == rows["notes"], number
        outcome = planned(store, archive).apply()
        assert (outcome.left, outcome.failures) == ([], []), (number, outcome)
        assert rows_in(database) == rows | {"logs": []}, number
        assert database.stat().st_size <= slim.before - slim.frees + 4096, number
        _undo_all(store, archive)
        assert files_in(store) == files, number
        if not was_killed:
            break
    return number


def _undo_in_small_steps(store, archive, step):
    """Each part of a file that is written past SQLite is a step, and so is each flush."""

    def stepwise(write):
        def in_parts(blocks):
            whole = b"".join(blocks)
            for at in range(0, len(whole), size := len(whole) // 2 + 1):
                yield whole[at : at + size]
                step()

        return lambda *arguments: write(*arguments[:-1], in_parts(arguments[-1]))

    sqlite_undo._write_sidecar = stepwise(sqlite_undo._write_sidecar)
    sqlite_undo._overwrite = stepwise(sqlite_undo._overwrite)
    os.fsync = step
    return undo(store, archive)


def kill_undo(folder, mode):
    store, archive = folder / "store", Archive(folder / "archive")
    database = make_database(store, mode)
    files, rows = files_in(store), rows_in(database)
    planned(store, archive).apply()
    slimmed = shutil.copytree(store, folder / "slimmed")
    for number in itertools.count():
        was_killed = _killed_at(number, lambda at: _undo_in_small_steps(store, archive, at), store)
        assert rows_in(database) in (rows, rows | {"logs": []}), number
        assert undo(store, archive).failures == [], number
        assert files_in(store) == files, number
        if not was_killed:
            break
        shutil.rmtree(store)
        shutil.copytree(slimmed, store)
    return number


def kill_on_server(folder, url):
    whole = contents(url)
    for number in itertools.count():
        archive = Archive(folder / f"archive{number}")
        slim = planned(url, archive)
        was_killed = _killed_at(number, lambda _, slim=slim: slim.apply(), folder / "nothing")
        assert planned(url, archive).apply().failures == []
        assert planned(url).changed == []
        _killed_at(number, lambda _, archive=archive: undo(url, archive), folder / "nothing")
        _undo_all(url, archive)
        assert contents(url) == whole, number
        if not was_killed:
            break
    return number


def full_disk(folder, mode):
    """The slim, and then its undo, each with ever more room."""
    disk, place = _Disk(folder), folder / "archive"
    database = make_database(store := disk.path / "store", mode)
    files, rows = files_in(store), rows_in(database)

    def check_and_undo():
        assert rows_in(database) == rows | {"logs": []}
        assert database.stat().st_size < 100_000
        _undo_all(store, Archive(place))
        assert files_in(store) == files
        shutil.rmtree(place)

    failures = _at_each_fullness(
        disk, lambda: planned(store, Archive(place)).apply(), check_and_undo
    )
    archive = Archive(place)
    for free in range(0, 4_000_000, 350_000):
        snapshot = planned(store, archive).apply().snapshot
        disk.leave(free)
        has_succeeded = _succeeds(undo, store, archive, snapshot)
        disk.clear()
        assert rows_in(database) in (rows, rows | {"logs": []}), free
        assert undo(store, archive, snapshot).failures == [], free
        assert files_in(store) == files, free
        if has_succeeded:
            break
        failures += 1
    return failures


if __name__ == "__main__":
    print(globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:]))
