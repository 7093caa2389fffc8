"""What a confined command may touch, whichever tool confines it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Confinement:
    """A command, and the folders that it may read and write."""

    command: Sequence[str]
    variables: Mapping[str, str]
    cwd: Path
    writable: Sequence[Path]
    shared_memory: Path
    """Stands in for /dev/shm, which semaphores need, and where files would escape the count."""
    readable: Sequence[Path] = ()
    """What it needs beyond the system's own folders."""
    has_own_network: bool = False
    """If not, it shares the host's, for the endpoint and PostgreSQL on loopback."""


@dataclass(frozen=True)
class Launch:
    """The command and variables that start a confined command, with its tool's options added."""

    command: Sequence[str]
    variables: Mapping[str, str]
    abort: Sequence[str] = ()
    """The command that stops it, where killing its process is not enough."""


def installation_folders(program: Path) -> Iterator[Path]:
    """The folders that a program runs from: its own, and that of each link's target."""
    while True:
        prefix = program.parent.parent
        installed = program.parent.name in ("bin", "shims") and prefix != Path.home()
        yield prefix if installed else program.parent
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent / program.readlink()))
