"""The rest of a tool's store, when only a part of it is named."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.sessions.files import is_reached
from agentfootprint.frameworks.sessions.roots import RootFinder, absolute, real, root_finders


def whole_store(*stores: Path) -> list[Path]:
    """The places that hold all of each session that has a part in these, which need not exist.

    What the environment and the settings name counts only for the root that the tool would use
    now. So a copy of a store never leads to its original.

    Raises:
        UsageError: A link joins a place to a store whose other parts cannot be found from it.
    """
    named = [absolute(store) for store in stores]
    places = list(named)
    for tool, finder in root_finders().items():
        for path in named:
            for root in _roots_of(tool, finder, path):
                places += [root, *_linked_folders(finder, root), *_moved_databases(finder, root)]
    distinct = dict.fromkeys(places)
    outermost = (
        place
        for place in distinct
        if not any(top != place and is_reached(place, top) for top in distinct)
    )
    # The first is one that contains the first store.
    return sorted(outermost, key=lambda place: not named[0].is_relative_to(place))


def _roots_of(tool: str, finder: RootFinder, path: Path) -> Iterator[Path]:
    """The roots of which `path` is a part or, for the root that is here, which it contains."""
    root = path if finder.is_root(path) else finder.holding(path)
    if root:
        yield root
    if (here := finder.here) is None or not here.is_dir() or (root and finder.is_here(root)):
        return
    moved = _moved_databases(finder, here)
    if here.is_relative_to(path) or any(_overlap(path, place) for place in moved):
        yield here
    elif any(_is_linked(path, root, own) for own in _session_paths(finder, here)):
        raise UsageError(f"A link makes {path} a part of {tool}'s store. Name {here} instead.")


def _is_linked(path: Path, root: Path | None, own: Path) -> bool:
    """Whether `path`, with the root that it seems to be in, holds what is really another's."""
    target = real(own)
    return real(path).is_relative_to(target) or (root is not None and target.parent == real(root))


def _overlap(path: Path, moved: Path) -> bool:
    """Whether `path` contains the moved databases, or is one of them."""
    is_one = path.parent == moved and path.suffix == ".sqlite"
    return is_one or moved.is_relative_to(path)


def _session_paths(finder: RootFinder, root: Path) -> list[Path]:
    names = next(os.walk(root), ("", [], []))
    return [
        root / name
        for name in sorted([*names[1], *names[2]])
        if any(fnmatch(name, glob) for glob in finder.rules.paths)
    ]


def _linked_folders(finder: RootFinder, root: Path) -> list[Path]:
    """Those that were moved to another disk. A copy's links may lead to its original."""
    return _session_paths(finder, root) if finder.is_here(root) else []


def _moved_databases(finder: RootFinder, root: Path) -> list[Path]:
    if not finder.is_here(root):
        return []
    moved = (finder.rules.databases(root), finder.rules.databases_here())
    return [absolute(place) for place in moved if place and place.exists()]
