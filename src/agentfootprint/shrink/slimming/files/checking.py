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


def _last_of_each_file(conversations: list[Conversation]) -> list[Conversation]:
    return list({each.source: each for each in conversations}.values())


def refuse_if_read_otherwise(
    path: Path, new: Path, dependants: Iterable[Path], rules: Sequence[RewriteRecords]
) -> None:
    """Compare what `history` reads with the file as it is, and with `new` in its place.

    Args:
        dependants: The files of the sessions that are read from this one too, such as its forks.
    """
    others = {each: each for each in dependants}
    before, after = (_Disguised({path: each} | others).conversations() for each in (path, new))
    if any(rule.alters_earlier_history for rule in rules):
        before, after = _last_of_each_file(before), _last_of_each_file(after)
    if before != after:
        raise CannotSlimError("its conversation would not read as before")
