"""Where a coding agent runs: away from the results, which usually lie in the user's project.

An agent reads the instructions, settings and git repository of every folder above its workspace,
and may write to them.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from agentfootprint.bench.folders import remove_folder
from agentfootprint.bench.sandbox.process import Sandbox
from agentfootprint.core.errors import FootprintError

_PROJECT_FILES = (".git", "AGENTS.md")


def place_for(sandbox: Sandbox) -> Path:
    """The folder that stands in for this sandbox. It is the same for every turn.

    An agent finds its sessions by the workspace's path, and writes that path into its store.
    """
    name = sha256(os.fsencode(sandbox.root)).hexdigest()[:12]
    return _temporary_folder() / f"agentfootprint-{name}"


def check_outside_projects(project_files: Iterable[str]) -> None:
    """Raise if an agent that runs in the temporary folder would find a project above it."""
    temporary = _temporary_folder()
    for name in (*_PROJECT_FILES, *project_files):
        for folder in (temporary, *temporary.parents):
            if os.path.lexists(folder / name):
                raise FootprintError(
                    f"A coding agent runs in {temporary}, and would read {folder / name} from "
                    "there. Set TMPDIR to a folder that is in no project."
                )


@contextmanager
def moved_to(place: Path, sandbox: Sandbox) -> Iterator[Sandbox]:
    """Move the sandbox's files to `place` for a while, and yield the sandbox as it is there."""
    clear_place(place)
    place.mkdir(mode=0o700)  # Fails if another user has taken the name meanwhile.
    try:
        _move_contents(sandbox.root, place)
        try:
            yield Sandbox(place, stands_in_for=sandbox.root)
        finally:
            _move_contents(place, sandbox.root)
    finally:
        clear_place(place)


def clear_place(place: Path) -> None:
    """Remove what a killed trial left there."""
    if place.is_symlink():
        raise FootprintError(f"{place} is a link, which bench did not make. Remove it.")
    if place.exists():
        remove_folder(place)


def _temporary_folder() -> Path:
    return Path(tempfile.gettempdir()).resolve()


def _move_contents(source: Path, target: Path) -> None:
    for entry in list(source.iterdir()):
        shutil.move(entry, target / entry.name, copy_function=_copy_if_regular)


def _copy_if_regular(source: str, target: str) -> None:
    """Between file systems a move is a copy, which a socket or a pipe does not survive."""
    if Path(source).is_file():
        shutil.copy2(source, target)
