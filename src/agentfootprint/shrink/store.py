"""The store that a command changes, and names for the paths in it."""

import os
from functools import cached_property
from pathlib import Path, PurePosixPath

from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.operands import Kind, Operand, StrPath, parse_operand
from agentfootprint.frameworks.sessions.extent import whole_store
from agentfootprint.frameworks.sessions.roots import absolute, real
from agentfootprint.sources.servers.postgres.address import parse_address


class Store:
    """One PostgreSQL database, or the files and folders in which a tool keeps its sessions."""

    def __init__(self, *given: StrPath) -> None:
        operands = [parse_operand(each) for each in given]
        kinds = [operand.kind for operand in operands]
        if kinds != [Kind.POSTGRES] and set(kinds) != {Kind.PATH}:
            raise UsageError("Name one PostgreSQL database, or one tool's files and folders.")
        self.address: Operand | None = operands[0] if operands[0].is_address else None
        self.named = [] if self.address else [absolute(each) for each in given]
        self.paths = whole_store(*self.named) if self.named else []
        """What was named and, if that is a part of a tool's store, the rest of that store."""
        self.root = Path(os.path.commonpath(self.paths)) if self.paths else Path()
        """What names start from. For a store that is one file, it is that file."""

    def __str__(self) -> str:
        """Its server's name, which has no password, or its root."""
        return self._server_name or str(self.root)

    @cached_property
    def _server_name(self) -> str | None:
        return parse_address(self.address.reveal()).name if self.address else None

    @property
    def operands(self) -> list[StrPath]:
        """What the user named, as `find_sessions` takes it. It may hold a password."""
        return [self.address.reveal()] if self.address else list(self.named)

    def name_of(self, path: Path) -> str:
        """A path from the root, with forward slashes. The root's own name is `.`."""
        return path.relative_to(self.root).as_posix()

    def holds(self, path: Path) -> bool:
        """Whether a path is in the store, once the links that lead to it are followed."""
        located = real(path.parent) / path.name
        return any(path == top or located.is_relative_to(real(top)) for top in self.paths)

    def path(self, name: str) -> Path:
        """The path that has this name. It may be a link, but the folder that holds it is ours.

        Raises:
            DamageError: The name, which may come from an archive, leads out of the store.
        """
        path = self.root / name
        if "\0" in name or ".." in (*PurePosixPath(name).parts, *Path(name).parts):
            raise DamageError(f"{name!r} is not a plain path, so nothing is written there.")
        if not (path.is_relative_to(self.root) and self.holds(path)):
            raise DamageError(f"{name!r} leads outside {self}, so nothing is written there.")
        return path
