"""The folders that a command is given, and the places that are watched."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import Kind, Operand, StrPath, parse_operand
from agentfootprint.frameworks.locations import candidate_locations, known_stores
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.run.fresh_home import HOME_FOLDERS
from agentfootprint.sources.servers.kinds import server_at

_XDG_HOME_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")


class Watched(Struct, frozen=True):
    """One watched place, as the results list it."""

    path: str
    """For a known location, it may be a glob. For a database, it is a URL without secrets."""
    kind: Literal["working", "temporary", "home", "known", "watch"]
    exists: bool
    """When the command had ended."""


def parse_watched(given: StrPath) -> Path | Operand:
    """What `--watch` names: a local path, or the address of a database."""
    operand = parse_operand(given)
    if not operand.reveal():  # As a variable that is not set gives. `Path` would make it ".".
        raise UsageError("--watch was given an empty name.")
    if operand.kind is Kind.PATH:
        return Path(given).expanduser().absolute()
    if server_at(operand.reveal()) is None:
        raise UsageError(f"--watch takes a local path or a database's URL, not {operand}.")
    return operand


class WatchedPlaces:
    """The places that are watched during one command, and the variables that it is given.

    It makes the command's temporary folder, and any fresh home, under `scratch`.
    """

    def __init__(self, scratch: Path, watch: Sequence[Path | Operand], *, fresh_home: bool) -> None:
        self._scratch = scratch
        self._cwd = Path.cwd()
        self._watch = [place for place in dict.fromkeys(watch) if isinstance(place, Path)]
        urls = [place.reveal() for place in watch if isinstance(place, Operand)]
        self._database_urls = {server.name: url for url in urls if (server := server_at(url))}
        self._tmp = scratch / "tmp"
        self._fresh_home = scratch / "home" if fresh_home else None
        self._tmp.mkdir()
        self.variables = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._tmp))
        if self._fresh_home:
            # These would lead an agent back to the real home.
            overrides = (place.override for p in profiles().values() for place in p.locations)
            for name in (*_XDG_HOME_VARIABLES, *filter(None, overrides)):
                self.variables.pop(name, None)
            for name, folder in HOME_FOLDERS.items():
                (scratch / folder).mkdir(parents=True, exist_ok=True)
                self.variables[name] = str(scratch / folder)

    def stores(self) -> list[StrPath]:
        """The watched paths that exist now, and the watched databases.

        Asked again after the command, it also finds the stores that the command made.
        """
        return [*self._outermost_paths(), *self._database_urls.values()]

    def _outermost_paths(self) -> list[Path]:
        """The watched paths that exist, without any that lies inside another."""
        home = self._fresh_home or Path.home()
        stores = known_stores(home, self._cwd, self.variables)
        found: dict[Path, Path] = {}
        for path in (Path(), self._tmp, self._fresh_home, *self._watch, *stores):
            if path and (self._cwd / path).exists():
                found.setdefault(path.resolve(), path)
        return [path for real, path in found.items() if found.keys().isdisjoint(real.parents)]

    def return_to_working_folder(self) -> None:
        """Enter the working folder again.

        The command may have replaced it, and left us in one that is deleted and empty.
        """
        os.chdir(self._cwd if self._cwd.is_dir() else self._scratch)

    def describe(self) -> list[Watched]:
        watched = [
            Watched(str(self._cwd), "working", self._cwd.exists()),
            Watched(str(self._tmp), "temporary", self._tmp.exists()),
            *(Watched(str(path), "watch", path.exists()) for path in self._watch),
            *(Watched(name, "watch", exists=True) for name in self._database_urls),
        ]
        if self._fresh_home:
            return [*watched, Watched(str(self._fresh_home), "home", self._fresh_home.exists())]
        return watched + [
            Watched(str(root / glob), "known", any(root.glob(glob)))
            for root, glob in candidate_locations(Path.home(), self._cwd, self.variables)
            if root != self._cwd
        ]

    def remove_unused(self) -> None:
        """Delete the folders that we made, unless the command left something in them."""
        made = map(Path, ("tmp", *HOME_FOLDERS.values()))
        with_parents = {folder for path in made for folder in (path, *path.parents)}
        for folder in sorted(with_parents, reverse=True):  # Each before its parent.
            with suppress(OSError):
                (self._scratch / folder).rmdir()
