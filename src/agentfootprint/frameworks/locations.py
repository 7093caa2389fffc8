"""Where the tools that have profiles keep their stores."""

import os
import sys
from collections.abc import Mapping
from glob import escape
from pathlib import Path

from agentfootprint.frameworks.profile import Location
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES


def candidate_locations(
    home: Path, cwd: Path, environ: Mapping[str, str], platform: str = sys.platform
) -> list[tuple[Path, str]]:
    """Each root and glob under which a store may appear. The disk is not touched."""
    anchors = {"~": home, ".": cwd, "APP": _application_folder(home, environ, platform)}
    pairs = (
        (root, glob) if glob else (root.parent, escape(root.name))
        for profile in profiles().values()
        for location in profile.locations
        if (root := _root(location, anchors, environ))
        for glob in location.paths
    )
    return list(dict.fromkeys(pairs))


def known_stores(
    home: Path, cwd: Path, environ: Mapping[str, str], platform: str = sys.platform
) -> list[Path]:
    """The known tools' stores that exist, sorted. None is inside another, or a link to another."""
    found: dict[Path, Path] = {}
    for root, glob in candidate_locations(home, cwd, environ, platform):
        for path in _existing(root, glob):
            found.setdefault(path.resolve(), path)
    return sorted(
        path for real, path in found.items() if found.keys().isdisjoint(_brought_in_by(real))
    )


def _brought_in_by(path: Path) -> list[Path]:
    """The paths whose scan includes this one: its folders and, for a sidecar, its database."""
    suffixes = filter(path.name.endswith, SIDECAR_SUFFIXES)
    return [*path.parents, *(Path(str(path).removesuffix(suffix)) for suffix in suffixes)]


def root_here(location: Location) -> Path | None:
    """Where a location's root is for this process, whether or not it exists."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - `Path.home` raises for a user with none
    anchors = {"~": home, ".": Path(), "APP": _application_folder(home, os.environ, sys.platform)}
    return _root(location, anchors, os.environ)


def _application_folder(home: Path, environ: Mapping[str, str], platform: str) -> Path:
    """The system's folder for applications' data, which a location calls `APP`."""
    if platform == "darwin":
        return home / "Library" / "Application Support"
    if platform == "win32":
        return Path(environ.get("APPDATA") or home / "AppData" / "Roaming")
    return Path(environ.get("XDG_CONFIG_HOME") or home / ".config")


def _root(
    location: Location, anchors: Mapping[str, Path], environ: Mapping[str, str]
) -> Path | None:
    if location.override and (chosen := environ.get(location.override)):
        if chosen == "~" or chosen.startswith("~/"):
            return anchors["~"] / chosen[2:]
        return anchors["."] / chosen
    if not location.root:
        return None
    anchor, _, rest = location.root.partition("/")
    return anchors[anchor] / rest if anchor in anchors else anchors["."] / location.root


def _existing(root: Path, glob: str) -> list[Path]:
    try:
        return [path for path in sorted(root.glob(glob)) if path.is_dir() or path.is_file()]
    except OSError:  # A root that cannot be entered is not known to hold a store.
        return []
