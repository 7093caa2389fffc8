"""Checking that conversations read as before, while the new file still has another name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from agentfootprint.frameworks.history.messages import Conversation
from agentfootprint.frameworks.slim_rules import CannotSlimError, RewriteRecords
from agentfootprint.measure.conversations.rebuild import gather_conversations
from agentfootprint.shrink.results import shown
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.records import Limits


class _Disguised:
    """A `Tree` of files under the names that they will have."""

    def __init__(self, sources: Mapping[Path, Path]) -> None:
        self._sources = sources

    def files(self) -> Iterator[File]:
        for path, source in self._sources.items():
            status = source.stat()
            size = status.st_size
            yield File(self, shown(path.as_posix()), str(path), size, size, status.st_mtime)

    def open(self, file: File) -> BinaryIO:
        return self._sources[Path(file.address)].open("rb")

    def local_path(self, file: File) -> Path | None:
        return None

    def conversations(self) -> list[Conversation]:
        return gather_conversations(list(self.files()), [], Limits()).conversations


def refuse_if_read_otherwise(
    path: Path, new: Path, dependants: Iterable[Path], rules: Sequence[RewriteRecords]
) -> None:
    """Compare what `history` reads with the file as it is, and with `new` in its place.

    Args:
        dependants: The files of the sessions that are read from this one too, such as its forks.
    """
    others = {each: each for each in dependants}
    before, after = (_Disguised({path: each} | others).conversations() for each in (path, new))
    # A rule whose price is a part of the history would fail the others' stricter checks.
    picks = [rule.preserves for rule in rules if rule.preserves] or [list]
    if any(pick(before) != pick(after) for pick in picks):
        raise CannotSlimError("its conversation would not read as before")
