"""A snapshot back to files. One appears under its name only once every byte is verified."""

import os
import secrets
import stat
from collections.abc import Sequence
from pathlib import Path, PurePath

from agentfootprint.archive.packs import Packs
from agentfootprint.archive.repository import Repository
from agentfootprint.archive.results import Meter, Note, Progress, Restored
from agentfootprint.archive.segments import read_file
from agentfootprint.archive.snapshot import Entry
from agentfootprint.archive.survey import shown
from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.core.text import valid_text
from agentfootprint.sources.tree import SIDECARS, StrPath

_HOLE = bytes(4096)


def restore(
    repository: Repository,
    snapshot_id: str,
    target: Path,
    paths: Sequence[StrPath],
    overwrite: bool,
    progress: Progress | None,
) -> Restored:
    everything = repository.load(snapshot_id).entries
    _check_listing(everything)
    entries = _choose(everything, paths)
    _check_target(entries, target, overwrite)
    result, packs = Restored(snapshot=snapshot_id), Packs(repository)
    meter = Meter(progress, sum(entry.size for entry in entries))
    files = {entry.path: entry for entry in everything if entry.kind == "file"}
    folders = [entry for entry in entries if entry.kind == "folder"]
    folders = [entry for entry in folders if overwrite or not (target / entry.relative).exists()]
    target.mkdir(parents=True, exist_ok=True)
    for entry in folders:
        (target / entry.relative).mkdir(mode=0o700, exist_ok=True)

    written: dict[bytes, Path] = {}
    # Links come last, so that nothing is ever written through one.
    for entry in sorted(entries, key=lambda entry: entry.kind == "symlink"):
        if entry.kind == "folder":
            continue
        path, original = target / entry.relative, files.get(entry.target or entry.path)
        temporary = path.with_name(f".restoring-{secrets.token_hex(6)}")
        try:
            if entry.kind == "symlink" or original is None:
                temporary.symlink_to(os.fsdecode(entry.target))
            elif original.path in written:
                temporary.hardlink_to(written[original.path])
            else:
                _write(packs, original, temporary, meter)
                written[original.path] = path
                result.bytes += original.size
            _set_attributes(temporary, entry)
            temporary.replace(path)
            result.files += entry.kind != "symlink"
            result.logical_copies += [entry.name] * (entry.capture == "logical")
        except DamageError as error:
            result.damaged.append(Note(entry.name, str(error)))
        finally:
            temporary.unlink(missing_ok=True)
    for entry in reversed(folders):
        _set_attributes(target / entry.relative, entry)
    return result


def _check_listing(entries: list[Entry]) -> None:
    """Each path must be a plain name within a folder listed before it."""
    kinds = {b"": "folder"}
    for entry in entries:
        parent, _, name = entry.path.rpartition(b"/")
        text = os.fsdecode(name)
        is_plain = PurePath(text).name == text != ".." and name and b"\x00" not in name
        is_linked = entry.kind != "hardlink" or kinds.get(entry.target) == "file"
        is_placed = kinds.get(parent) == "folder" and not entry.path.startswith(b"/")
        if not (is_plain and is_linked and is_placed) or entry.path in kinds:
            raise DamageError(
                f"The snapshot lists an unsafe path, {entry.name}. Nothing was restored."
            )
        kinds[entry.path] = entry.kind


def _choose(entries: list[Entry], paths: Sequence[StrPath]) -> list[Entry]:
    """What was asked for, with the folders above it, all beneath it, and a database's sidecars."""
    if not paths:
        return entries
    wanted = {os.fsencode(PurePath(path).as_posix()) for path in paths}
    if missing := wanted - {entry.path for entry in entries}:
        name = valid_text(min(missing))
        roots = ", ".join(entry.name for entry in entries if b"/" not in entry.path)
        raise UsageError(f"The snapshot does not hold {name}. Its paths begin with: {roots}")
    above = {path[:at] for path in wanted for at, byte in enumerate(path) if byte == ord("/")}
    beside = {path + suffix.encode() for path in wanted for suffix in ("", *SIDECARS)}
    beneath = tuple(path + b"/" for path in wanted)
    return [e for e in entries if e.path in above or e.path in beside or e.path.startswith(beneath)]


def _check_target(entries: list[Entry], target: Path, overwrite: bool) -> None:
    listed = {entry.path for entry in entries}
    for entry in entries:
        path = target / entry.relative
        is_folder = path.is_dir() and not path.is_symlink()
        if os.path.lexists(path) and is_folder != (entry.kind == "folder"):
            raise FootprintError(f"{shown(path)} is in the way. Nothing was restored.")
        if os.path.lexists(path) and not is_folder and not overwrite:
            advice = "Choose another folder, or pass --overwrite."
            raise FootprintError(f"{shown(path)} exists, so nothing was restored. {advice}")
        for suffix in SIDECARS if entry.kind == "file" else ():
            if entry.path + suffix.encode() not in listed and os.path.lexists(f"{path}{suffix}"):
                harm = "SQLite would apply it to the restored database. Move it away first."
                raise FootprintError(f"{shown(path)}{suffix} is not from this snapshot, and {harm}")


def _write(packs: Packs, entry: Entry, path: Path, meter: Meter) -> None:
    path.touch(mode=0o600, exist_ok=False)
    with path.open("wb") as file:
        for data in read_file(packs, entry):
            step = len(_HOLE) if entry.sparse else len(data)
            for block in (data[at : at + step] for at in range(0, len(data), step)):
                if entry.sparse and block == _HOLE:
                    file.seek(step, os.SEEK_CUR)
                else:
                    file.write(block)
            meter.advance(len(data))
        file.truncate()


def _set_attributes(path: Path, entry: Entry) -> None:
    times = (entry.mtime_ns, entry.mtime_ns)
    if entry.kind != "symlink":
        # The owner is not restored, so a set-id program would run as whoever restored it.
        path.chmod(entry.mode & ~(0 if entry.kind == "folder" else stat.S_ISUID | stat.S_ISGID))
        os.utime(path, ns=times)
    elif os.utime in os.supports_follow_symlinks:
        os.utime(path, ns=times, follow_symlinks=False)
