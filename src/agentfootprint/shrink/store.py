"""The store that a command changes, and names for the paths in it."""

import os
from functools import cached_property
from pathlib import Path, PurePosixPath

from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.operands import (
    Kind,
    Operand,
    StrPath,
    is_address,
    parse_operand,
    scheme_of,
)
from agentfootprint.core.server_products import PRODUCT_OF_SCHEME, product_of
from agentfootprint.frameworks.sessions.extent import whole_store
from agentfootprint.frameworks.sessions.roots import absolute, real
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.servers.postgres.server import PostgresServer

_COMMANDS: dict[str | None, tuple[str, ...]] = {
    "postgres": ("prune", "restore", "slim", "erase"),
    "mongodb": ("prune", "restore"),
}
"""The commands that can change each kind of server."""


def _is_server(operand: Operand) -> bool:
    return operand.kind is Kind.POSTGRES or server_at(operand.reveal()) is not None


class Store:
    """One database on a server, or the files and folders in which a tool keeps its sessions."""

    def __init__(self, *given: StrPath) -> None:
        operands = [parse_operand(each) for each in given]
        is_server = len(operands) == 1 and _is_server(operands[0])
        if not is_server and {operand.kind for operand in operands} != {Kind.PATH}:
            raise UsageError("Name one database on a server, or one tool's files and folders.")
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
        if self.address is None:
            return None
        return (server_at(self.address.reveal()) or PostgresServer(self.address.reveal())).name

    @property
    def server_kind(self) -> str | None:
        """Its server's product, which names the holder too. None for files."""
        return product_of(str(self)).key if self.address else None

    def is_same_kind_as(self, other: str) -> bool:
        """Whether the store of this name and this one are both files, or both one product's."""
        if not is_address(other):
            return self.address is None
        product = PRODUCT_OF_SCHEME.get(scheme_of(other))
        return product is not None and product.key == self.server_kind

    def refuse_unless_changed_by(self, command: str) -> None:
        """Refuse a server on which this command cannot work."""
        if self.address and command not in _COMMANDS.get(self.server_kind, ()):
            able = "PostgreSQL, MongoDB" if command in _COMMANDS["mongodb"] else "PostgreSQL"
            raise UsageError(
                f"`{command}` changes {able} and local files, so nothing in {self} is touched. "
                "`agentfootprint sessions` lists its sessions, for the application to delete."
            )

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
