"""Archived files as a tree that the history readers can open."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import BinaryIO

from agentfootprint.core.text import valid_text
from agentfootprint.shrink.keeping.kept import Kept
from agentfootprint.shrink.keeping.manifest import Piece
from agentfootprint.sources.files.tree import File


class PieceTree:
    """The `Tree` of some pieces, each at the path that its file had. Links are left out."""

    def __init__(self, pieces: Iterable[tuple[Kept, Piece]]) -> None:
        self._pieces = {
            str(PurePath(kept.store, piece.name)): (kept, piece)
            for kept, piece in pieces
            if not piece.description.get("is_link")
        }

    def files(self) -> Iterator[File]:
        for address, (kept, piece) in self._pieces.items():
            name = name_in(kept, piece.name)
            yield File(self, name, address, piece.bytes, piece.bytes, kept.time)

    def open(self, file: File) -> BinaryIO:
        kept, piece = self._pieces[file.address]
        return kept.open(piece)

    def local_path(self, file: File) -> Path | None:
        return None


def name_in(kept: Kept, name: str) -> str:
    """What `history` called a file of the pruned store. A store that is one file has its name."""
    return valid_text(os.fsencode(PurePath(kept.store).name if name == "." else name))
