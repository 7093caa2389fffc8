"""Real kills and really full disks, for prune and restore. Each scenario runs as a program.

It is a process of its own so that it can fork without threads, and mount in its own namespace.

    python -m support.mishaps SCENARIO FOLDER [ARGUMENT]...
"""

import errno
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import traceback
from pathlib import Path

import apsw
import psycopg

from agentfootprint import Archive, FootprintError, UsageError, list_sessions
from support.erasing import files_with, planned
from support.prunable import codex_home, contents, numbers, plan, prune, restore, select, uid

_CHANGES = {"os.remove", "os.rename", "os.link", "os.rmdir", "os.mkdir", "os.utime"}
_STATEMENTS = ("DELETE", "INSERT", "VACUUM", "COPY")


def _killed_at(number, action, folder):
    """Do `action` in a child that gets SIGKILL at its step of this number, if it has that many.

    A step is a change to a file in `folder`, a statement that writes, or a report of progress.
    """
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return code != 0
    steps = itertools.count()

    def step(*_):
        if next(steps) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_event(event, arguments):
        if event in _CHANGES and str(arguments[0]).startswith(str(folder)):
            is_idle = event == "os.remove" and not os.path.lexists(arguments[0])
            if not is_idle and not (event == "os.mkdir" and os.path.lexists(arguments[0])):
                step()

    writes = set()

    def on_statement(_cursor, text, *_):
        """The first write of each kind in a transaction is a step, and so is its commit."""
        words = str(text)[:40].upper()
        if words not in writes and any(word in words for word in _STATEMENTS):
            writes.add(words)
            step()
        elif writes and "COMMIT" in words:
            writes.clear()
            step()
        return True

    def watched(method):
        def run(cursor, query, *arguments, **options):
            result = method(cursor, query, *arguments, **options)
            on_statement(cursor, query)
            return result

        return run

    sys.addaudithook(on_event)
    apsw.connection_hooks.append(lambda connection: setattr(connection, "exec_trace", on_statement))
    psycopg.Cursor.execute = watched(psycopg.Cursor.execute)
    psycopg.Cursor.executemany = watched(psycopg.Cursor.executemany)
    psycopg.Cursor.copy = watched(psycopg.Cursor.copy)
    try:
        assert action(step).failures == []
    except BaseException:  # noqa: BLE001 - a child must never return into its parent's loop
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _assert_no_fork_is_broken(store):
    listed = list_sessions(store)
    assert listed.warnings == []
    assert {other for each in listed.sessions for other in each.needs} <= {
        each.id for each in listed.sessions
    }


def _restore_all(store, archive, ids):
    assert restore(store, archive, *ids).failures == []


def _kill_prunes(folder, store, selection, ids, *, archived=True, **options):
    """Each round ends with a restore, which makes the store ready for the next."""
    whole = contents(store)
    spare = Archive(folder / "spare")
    size = prune(store, selection, spare, **options).after
    pruned = contents(store)
    for number in itertools.count():
        _restore_all(store, spare, ids)
        assert contents(store) == whole
        shutil.rmtree(folder / "archive", ignore_errors=True)

        def pruning(progress=None):
            archive = Archive(folder / "archive") if archived else None
            return plan(store, selection, archive, **options).apply(progress)

        was_killed = _killed_at(number, pruning, folder)
        _assert_no_fork_is_broken(store)
        outcome = pruning()
        assert (outcome.failures, outcome.left) == ([], []), (number, outcome)
        assert contents(store) == pruned, number
        if isinstance(store, Path):
            assert outcome.after <= size, (number, outcome)
        if archived:
            _restore_all(store, Archive(folder / "archive"), ids)
            assert contents(store) == whole, number
        if not was_killed:
            break
    return number


def _kill_restores(folder, store, selection, ids):
    whole, archive = contents(store), Archive(folder / "archive")
    prune(store, selection, archive)
    for number in itertools.count():
        was_killed = _killed_at(number, lambda _: restore(store, archive, *ids), folder)
        _assert_no_fork_is_broken(store)
        _restore_all(store, archive, ids)
        assert contents(store) == whole, number
        if not was_killed:
            break
        prune(store, selection)
    return number


def kill_prune(folder):
    return _kill_prunes(folder, codex_home(folder), select(2, 3), (3,))


def kill_prune_without_archive(folder):
    selection = select(days=30, where={"title": "title 4"})
    return _kill_prunes(folder, codex_home(folder), selection, (4,), archived=False)


def kill_restore(folder):
    return _kill_restores(folder, codex_home(folder), select(2, 3), (3,))


def kill_trim(folder):
    return _kill_prunes(folder, folder / "a.sqlite", select("a"), ("a",), keep_checkpoints=1)


def kill_prune_on_server(folder, url):
    return _kill_prunes(folder, url, select("a"), ("a",))


def kill_restore_on_server(folder, url):
    return _kill_restores(folder, url, select("a"), ("a",))


def _erasable(home):
    """A store in which session 4 and its sub-agent are planted, and a check that they are gone."""
    store = codex_home(home)
    (store / "log").mkdir()
    (store / "log/codex-tui.log").write_text(f"opened {uid(4)}\nopened {uid(6)}\n")
    planted = random.Random(4).randbytes(20_000).hex()[:40]

    def assert_erased():
        assert files_with(store, uid(4), uid(5), planted, "title 4") == []
        assert numbers(each.id for each in list_sessions(store).sessions) == [1, 2, 3, 6]

    return store, assert_erased


def kill_erase(folder):
    selection, expected = select(where={"title": "title 4"}), None
    for number in itertools.count():
        work = folder / str(number)
        store, assert_erased = _erasable(work)

        def erasing(progress=None, store=store, receipt=work / "receipt.json"):
            return planned(store, selection, receipt=receipt, recover=True).apply(progress)

        was_killed = _killed_at(number, erasing, folder)
        receipt = erasing()
        assert (receipt.complete, receipt.sessions) == (True, [uid(4)]), (number, receipt)
        assert_erased()
        rows = {name: each for name, each in contents(store).items() if isinstance(name, tuple)}
        assert rows == (expected := expected or rows), number
        if not was_killed:
            break
    return number


def kill_erase_by_id(folder):
    """With no receipt to go by, the scrubbing is finished for a session that is not listed."""
    for number in itertools.count():
        database = Path(shutil.copy(folder / "a.sqlite", folder / f"{number}.sqlite"))
        erasing = planned(database, select("a")).apply
        was_killed = _killed_at(number, erasing, folder)
        assert planned(database, select("a"), recover=True).apply().complete, number
        assert files_with(database, random.Random("a0").randbytes(200).hex()[:40]) == [], number
        assert [each.id for each in list_sessions(database).sessions] == ["b"]
        if not was_killed:
            break
    return number


class _Disk:
    """A small file system, of which all but a chosen number of bytes can be used up."""

    def __init__(self, folder):
        self.path = folder / "disk"
        self.path.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", self.path], check=True)

    def leave(self, free):
        with (self.path / "filler").open("wb", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            filler.truncate(max(filler.tell() - free, 0))

    def clear(self):
        (self.path / "filler").unlink()


def _succeeds(action, *arguments):
    """Whether it did all. A failure must be a plain one."""
    try:
        outcome = action(*arguments)
    except UsageError:
        raise
    except FootprintError:
        return False
    return not outcome.failures and not outcome.left


_FREE = [0, 16_384, 70_000, 150_000, 1_000_000]


def full_store(folder):
    """The files' going makes the room that the index and the databases need."""
    disk, archive = _Disk(folder), Archive(folder / "archive")
    home = codex_home(disk.path)
    whole = contents(home)
    for free in _FREE:
        disk.leave(free)
        planned = plan(home, select(days=30), archive)
        assert planned.room > 0
        outcome = planned.apply()
        assert (numbers(outcome.sessions), outcome.failures) == ([1, 2, 3, 4], []), (free, outcome)
        assert outcome.after < outcome.before / 3, (free, outcome)
        disk.clear()
        _restore_all(home, archive, (3, 4))
        assert contents(home) == whole
    return len(_FREE)


def _at_each_fullness(disk, action, then):
    """Run an action with ever more room, and each time once more with enough. Counts failures."""
    failures = 0
    for free in _FREE:
        disk.leave(free)
        failures += not _succeeds(action)
        disk.clear()
        assert action().failures == [], free
        then()
    assert failures < len(_FREE)
    return failures


def _prune_on_a_full_disk(disk, store, place, selection, ids):
    whole = contents(store)

    def undo():
        assert not {each.id for each in list_sessions(store).sessions} & {*select(*ids).sessions}
        _restore_all(store, Archive(place), ids)
        assert contents(store) == whole
        shutil.rmtree(place)

    return _at_each_fullness(disk, lambda: prune(store, selection, Archive(place)), undo)


def full_archive(folder):
    disk, home = _Disk(folder), codex_home(folder)
    return _prune_on_a_full_disk(disk, home, disk.path / "archive", select(days=30), (3, 4))


def full_store_and_archive(folder):
    disk = _Disk(folder)
    home = codex_home(disk.path)
    return _prune_on_a_full_disk(disk, home, disk.path / "archive", select(days=30), (3, 4))


def full_database(folder):
    disk = _Disk(folder)
    database = Path(shutil.copy(folder / "a.sqlite", disk.path))
    return _prune_on_a_full_disk(disk, database, folder / "archive", select("a"), ("a",))


def full_on_restore(folder):
    disk, archive = _Disk(folder), Archive(folder / "archive")
    home = codex_home(disk.path)
    whole = contents(home)
    prune(home, select(days=30), archive)

    def prune_again():
        assert contents(home) == whole
        prune(home, select(days=30))

    return _at_each_fullness(disk, lambda: restore(home, archive, 3, 4), prune_again)


def full_on_erase(folder):
    disk, failures = _Disk(folder), 0
    for free in _FREE:
        store, assert_erased = _erasable(disk.path / "home")

        def erasing(store=store):
            selection = select(where={"title": "title 4"})
            return planned(store, selection, receipt=disk.path / "home/receipt.json").apply()

        disk.leave(free)
        if _succeeds(erasing):
            assert_erased()
        else:
            failures += 1
        disk.clear()
        assert erasing().complete, free
        assert_erased()
        shutil.rmtree(disk.path / "home")
    assert failures < len(_FREE)
    return failures


if __name__ == "__main__":
    print(globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:]))
