"""The store that a command changes, and names for the paths in it."""

import os
from pathlib import Path, PurePosixPath

from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.operands import Kind, Operand, StrPath, parse_operand


class Store:
    """One PostgreSQL database, or the files and folders in which a tool keeps its sessions."""

    def __init__(self, *given: StrPath) -> None:
        operands = [parse_operand(each) for each in given]
        kinds = [operand.kind for operand in operands]
        if kinds != [Kind.POSTGRES] and set(kinds) != {Kind.PATH}:
            raise UsageError("Name one PostgreSQL database, or one tool's files and folders.")
        self.address: Operand | None = operands[0] if operands[0].is_address else None
        # Links stay unresolved, since rules go by their names.
        self.paths = [
            Path(os.path.abspath(Path(each).expanduser()))  # noqa: PTH100
            for each in ([] if self.address else given)
        ]
        self.root = Path(os.path.commonpath(self.paths)) if self.paths else Path()
        """What names start from. For a store that is one file, it is that file."""

    def __str__(self) -> str:
        """Its address without the password, or its root."""
        return str(self.address or self.root)

    @property
    def operands(self) -> list[StrPath]:
        """What `find_sessions` takes. It may hold a password."""
        return [self.address.reveal()] if self.address else list(self.paths)

    def name_of(self, path: Path) -> str:
        """A path from the root, with forward slashes. The root's own name is `.`."""
        return path.relative_to(self.root).as_posix()

    def path(self, name: str) -> Path:
        """The path that has this name. It may be a link, but the folder that holds it is the store's.

        Raises:
            DamageError: The name, which may come from an archive, leads out of the store.
        """
        path = self.root / name
        is_plain = "\0" not in name and ".." not in (*PurePosixPath(name).parts, *path.parts)
        for top in self.paths if is_plain else ():
            if path == top or (
                path.is_relative_to(top) and path.parent.resolve().is_relative_to(top.resolve())
            ):
                return path
        raise DamageError(f"{name!r} leads outside {self}, so nothing is written there.")
