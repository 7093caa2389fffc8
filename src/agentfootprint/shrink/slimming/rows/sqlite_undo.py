"""Putting a SQLite database's files back byte for byte, in place.

Each step leaves a sound database, so a kill harms nothing and the undo can be repeated:

1. The archived files are written beside the database, under a scratch name, until step 3.
2. SQLite copies their pages into the database in one transaction, and empties its log. The content
   is now the old one. The bytes still differ: in the header's counters, and in that the old log has
   been merged into the main file.
3. The old log is written, its header last, since SQLite ignores a log without one. It holds only
   pages that the main file has already.
4. The old main file is written over the present one. That changes the counters, and pages that the
   log hides.

An exclusive lock is held from the last look at the content to the end.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import apsw
import msgspec
from blake3 import blake3
from msgspec import Struct

from agentfootprint.archive.adding.file_groups import group_at
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.slim_rules import CannotSlimError
from agentfootprint.shrink.holders.placing import Access, partial_beside, private
from agentfootprint.shrink.holders.rows.database import LockedError
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.slimming.change import Found, Original
from agentfootprint.shrink.slimming.rows.content import content_digest, spelt
from agentfootprint.sources.sqlite.connect import open_unlocked

SUFFIXES = ("", "-wal", "-shm")
"""The files that are kept. A rollback journal is not: one that holds anything stops the slim."""

_LOG_HEADER_BYTES = 32
_BLOCK_BYTES = 1 << 20
_LOCK_BYTES = range(1 << 30, (1 << 30) + 512)
"""SQLite locks these and keeps nothing in them. Windows lets nobody write them meanwhile."""
_OPEN = "another program has it open. Stop that program, and try again"


class _KeptFile(Struct):
    """The description of one of a database's files. The fields' names are stored."""

    suffix: str
    mtime_ns: int
    states: list[str]
    """For the main file, the digest of the content before the slim and after each transaction."""


def describe(suffix: str, status: os.stat_result, states: list[str]) -> dict[str, Any]:
    return msgspec.structs.asdict(_KeptFile(suffix, status.st_mtime_ns, states))


def compare(path: Path, originals: Sequence[Original]) -> Found:
    files = _by_suffix(originals)
    if not path.is_file():
        return Found.MOVED_ON
    if all(_is_original(path, suffix, files) for suffix in ("", "-wal")):
        return Found.ORIGINAL
    with closing(SqliteDatabase(path)) as database, database.reading():
        is_slimmed = spelt(content_digest(database)) in files[""][0].states
    return Found.SLIMMED if is_slimmed else Found.MOVED_ON


def undo(path: Path, originals: Sequence[Original]) -> None:
    files = _by_suffix(originals)
    # Without a log, a connection that is idle holds no lock, and yet has pages in its cache.
    if OpenFiles().include(group_at(path, b"")):
        raise CannotSlimError(_OPEN)
    # Closing any descriptor of a file drops this process's locks on it, so `main` is closed last.
    with path.open("r+b") as main, closing(SqliteDatabase(path)) as database:
        try:
            with _scratch_copy(path, files) as scratch:
                _copy_pages(scratch, database, files[""][0].states, keep_log="-wal" in files)
        except LockedError:
            raise CannotSlimError(_OPEN) from None
        for suffix in files.keys() - {""}:
            _write_sidecar(path, suffix, files[suffix][1].content())
        _overwrite(main, files[""][1].content())
        for suffix, (kept, _) in files.items():
            os.utime(f"{path}{suffix}", ns=(kept.mtime_ns, kept.mtime_ns))


_Files = dict[str, tuple[_KeptFile, Original]]


def _by_suffix(originals: Sequence[Original]) -> _Files:
    try:
        described = [(msgspec.convert(each.description, _KeptFile), each) for each in originals]
    except msgspec.ValidationError as error:
        raise DamageError(f"The description of an archived database is damaged: {error}.") from None
    files = {kept.suffix: (kept, original) for kept, original in described}
    if "" not in files or files.keys() - set(SUFFIXES):
        raise DamageError("An archived database does not have the files of one.")
    return files


def _is_original(path: Path, suffix: str, files: _Files) -> bool:
    """A file that is missing counts as an empty one."""
    present = Path(f"{path}{suffix}")
    kept = files[suffix][1].content() if suffix in files else ()
    return _digest(_blocks(present) if present.exists() else ()) == _digest(kept)


def _digest(blocks: Iterable[bytes]) -> bytes:
    digest = blake3()
    for block in blocks:
        digest.update(block)
    return digest.digest()


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


@contextmanager
def _scratch_copy(path: Path, files: _Files) -> Iterator[Path]:
    with partial_beside(path) as scratch, ExitStack() as cleanup:
        for suffix in ("", "-wal"):
            copy = Path(f"{scratch}{suffix}")
            copy.unlink(missing_ok=True)
            cleanup.callback(copy.unlink, missing_ok=True)
            if suffix in files:
                with open(copy, "xb", opener=private) as file:
                    file.writelines(files[suffix][1].content())
        yield scratch


def _copy_pages(
    scratch: Path, database: SqliteDatabase, states: list[str], *, keep_log: bool
) -> None:
    """Step 2. The connection keeps its exclusive lock until it is closed."""
    with database.connected() as db:
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(keep_log))
        db.pragma("locking_mode", "exclusive")
        db.execute("BEGIN EXCLUSIVE; COMMIT")
        # The index of the log is in this connection's memory, and whoever comes next rebuilds it.
        Path(f"{database.path}-shm").unlink(missing_ok=True)
        with database.reading():
            if spelt(content_digest(database)) not in states:
                raise CannotSlimError("another program has just written to it")
        with closing(open_unlocked(scratch)) as source, db.backup("main", source, "main") as backup:
            backup.step()
        # Under this lock a spent journal stays until the end, and a kill would leave it for good.
        with suppress(OSError):  # Windows deletes no open file.
            Path(f"{database.path}-journal").unlink()
        is_blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
        if is_blocked:
            raise CannotSlimError(_OPEN)
        if db.pragma("journal_mode") != "wal":
            # Under this lock SQLite keeps the spent journal open, and a kill would leave it behind.
            db.pragma("journal_mode", "memory")
            Path(f"{database.path}-journal").unlink(missing_ok=True)


def _write_sidecar(database: Path, suffix: str, blocks: Iterable[bytes]) -> None:
    """Step 3. The header is written only when all that follows it is on the disk."""
    path, header = Path(f"{database}{suffix}"), b""
    with open(path, "wb", opener=private) as file:
        Access.of(database.stat()).give_to(path)
        for block in blocks:
            withheld = block[: _LOG_HEADER_BYTES - len(header)]
            header += withheld
            file.write(bytes(len(withheld)) + block[len(withheld) :])
        _sync(file)
        file.seek(0)
        file.write(header)
        _sync(file)


def _overwrite(file: BinaryIO, blocks: Iterable[bytes]) -> None:
    """Step 4."""
    start = 0
    for block in blocks:
        end = start + len(block)
        for first, last in (
            (start, min(end, _LOCK_BYTES.start)),
            (max(start, _LOCK_BYTES.stop), end),
        ):
            if first < last:
                file.seek(first)
                file.write(block[first - start : last - start])
        start = end
    file.truncate(start)
    _sync(file)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
