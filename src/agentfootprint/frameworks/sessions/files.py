"""The sessions' parts that lie in files: whole files, and the lines of index files."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase
from itertools import islice, takewhile
from pathlib import Path

import msgspec

from agentfootprint.core.units import plural
from agentfootprint.core.zstd import zstd
from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.session_rules import Files, Lines, SessionRules
from agentfootprint.frameworks.sessions.collector import Collector, as_id, note_activity, pick
from agentfootprint.frameworks.sessions.parts import FilePart, LinesPart

UNREADABLE = (OSError, EOFError, msgspec.DecodeError, ValueError, RecursionError, zstd.ZstdError)

_LONGEST_LINE = 16 << 20
_LARGEST_MEMBER = 64 << 10
_BLOCK = 1 << 20
_LONGEST_MENTION = 4 << 10
_decode_object = msgspec.json.Decoder(Record).decode


def walk(
    places: Iterable[Path],
    on_error: Callable[[OSError], None],
    on_link: Callable[[Path], None] = lambda link: None,
) -> Iterator[Path]:
    """Each file in these files and folders, once. A place that does not exist has none.

    A link to a folder is followed only if it is one of the places. `on_link` is given the others.
    """

    def unless_missing(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            on_error(error)

    distinct = set(places)
    for place in sorted(distinct):
        if not any(is_reached(place, above) for above in distinct.intersection(place.parents)):
            if os.path.isfile(place):  # noqa: PTH113 - it does not raise
                yield place
            for folder, folders, names in os.walk(place, onerror=unless_missing):
                folders.sort()
                for link in filter(os.path.islink, (Path(folder, name) for name in folders)):
                    if link not in distinct:
                        on_link(link)
                yield from (Path(folder, name) for name in sorted(names))


def is_reached(path: Path, top: Path) -> bool:
    """Whether a walk from `top` comes to `path`, with no link to a folder on the way."""
    steps = takewhile(lambda step: step != top, (path, *path.parents))
    return path.is_relative_to(top) and not any(
        step.is_symlink() and step.is_dir() for step in steps
    )


def file_rule(
    rules: SessionRules, path: Path, root: Path | None = None
) -> tuple[Files, re.Match[str]] | None:
    """The rule by which this file belongs to a session as a whole, with its match in the path.

    Args:
        root: The tool's root, if the file lies in one. The folders above it then play no part.
    """
    text = path.as_posix()
    if root and rules.root:
        text = f"/{rules.root.name}/{path.relative_to(root).as_posix()}"
    return next(((rule, found) for rule in rules.files if (found := rule.path.search(text))), None)


def collect_file(collector: Collector, path: Path, rule: Files, found: re.Match[str]) -> None:
    """Add a file to its session. One that cannot be read raises, after it is added if it can be."""
    status = path.lstat()
    header = _read_header(path, rule) if rule.session else None
    session_id, home = _identify(rule, found, header or [])
    if not session_id:
        return
    session = collector.session(session_id, home)
    session.parts.append(FilePart(path, status.st_size))
    note_activity(session, status.st_mtime)
    if owner := found.groupdict().get("part_of"):
        collector.note_owner(session, collector.session(owner, home).id)
    try:
        if rule.mentions:
            session.needs.update(_mentioned(path, rule.mentions))
        if header is None and (rule.needs or rule.part_of):
            header = _read_header(path, rule)
    except UNREADABLE:
        session.unreadable = path
        raise
    if header is None and (rule.time or rule.metadata):
        header = _read_header(path, rule)  # If this fails, what the session needs is still known.
    for record in header or ():
        collector.learn(session, rule, record)
    for name, relative in rule.metadata_files.items():
        if _has_content(source := path.parent / relative):
            with source.open(encoding="utf-8", errors="replace") as file:
                session.metadata[name] = file.read(_LONGEST_MENTION).strip()


def _identify(rule: Files, found: re.Match[str], header: list[Record]) -> tuple[str | None, str]:
    """A file's session, and the folder in which that id was given."""
    if rule.session:
        ids = (as_id(pick(rule.session, record)) for record in header)
        return next(filter(None, ids), None), found.string.rpartition("/")[0]
    group = rule.path.groupindex.get("id", 1)
    return found[group], found.string[: found.start(group)].rpartition("/")[0]


def _mentioned(path: Path, pattern: re.Pattern[bytes]) -> Iterator[str]:
    if not _has_content(path):
        return
    with _opened(path) as file:
        overlap = b""
        while block := file.read(_BLOCK):
            text = overlap + block
            yield from filter(None, (as_id(found[1]) for found in pattern.finditer(text)))
            overlap = text[-_LONGEST_MENTION:]


def _has_content(path: Path) -> bool:
    """Whether there is anything to read. Opening a pipe would wait for its writer."""
    return path.is_file() and path.stat().st_size > 0


def _opened(path: Path) -> BufferedIOBase:
    return zstd.open(path) if path.suffix == ".zst" else path.open("rb")


def _read_header(path: Path, rule: Files) -> list[Record]:
    """The records that a file begins with. An empty file has none."""
    if not _has_content(path):
        return []
    if path.suffix == ".json":
        return [_small_members(path.read_bytes())]
    with _opened(path) as file:
        first = _decode_object(file.readline(_LONGEST_LINE))
        later = islice(iter(lambda: file.readline(_LONGEST_LINE), b""), rule.header_lines - 1)
        return [first, *map(_object_or_empty, later)]


def _small_members(document: bytes) -> Record:
    """A document less its long members, which are skipped without being built."""
    members = msgspec.json.decode(document, type=dict[str, msgspec.Raw]).items()
    return {name: msgspec.json.decode(raw) for name, raw in members if len(raw) <= _LARGEST_MEMBER}


def _object_or_empty(line: bytes) -> Record:
    try:
        return _decode_object(line)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return {}


def store_folder(rules: SessionRules, path: Path, glob: str) -> Path | None:
    """The folder that holds the sessions' `folders`, if `glob` leads from it to `path`."""
    if not path.match(glob):
        return None
    folder = path.parents[glob.count("/")]
    return folder if any((folder / name).is_dir() for name in rules.folders) else None


def collect_lines(collector: Collector, path: Path, rule: Lines) -> None:
    """Add an index file's lines to their sessions. A line that names none belongs to none.

    If some are not JSON objects, it raises once it has added the others.
    """
    damaged = 0
    parts: dict[str, LinesPart] = {}
    for line in _index_lines(path):
        try:
            record = _decode_object(line.removeprefix(BOM_UTF8))
        except UNREADABLE:
            damaged += bool(line.strip())
            continue
        if session_id := as_id(pick(rule.session, record)):
            session = collector.session(session_id, str(path.parent))
            if session_id not in parts:
                parts[session_id] = LinesPart(path, rule, session_id)
                session.parts.append(parts[session_id])
            parts[session_id].count += 1
            parts[session_id].bytes += len(line)
            collector.learn(session, rule, record)
    if damaged:
        raise ValueError(f"it has {plural(damaged, 'line')} with no JSON object")


def _index_lines(path: Path) -> Iterator[bytes]:
    if not _has_content(path):
        return
    if path.suffix == ".json":
        yield from map(bytes, msgspec.json.decode(path.read_bytes(), type=list[msgspec.Raw]))
    else:
        with path.open("rb") as file:
            yield from file
