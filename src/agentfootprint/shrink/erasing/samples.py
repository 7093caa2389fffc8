"""Short stretches of what is about to be erased, by which a copy of it can be found afterwards.

They come from what was said, and not from system prompts or settings, which are rightly elsewhere.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.sessions.parts import RowsPart
from agentfootprint.measure.conversations.rebuild import gather_conversations
from agentfootprint.shrink.history.rows import rows_of_pieces
from agentfootprint.shrink.holders.kinds import Holders
from agentfootprint.shrink.plan import Plan
from agentfootprint.shrink.removal import Piece, Removal, Share
from agentfootprint.shrink.sparing import files_of
from agentfootprint.sources.files.tree import Folder
from agentfootprint.sources.inventory import take_inventory
from agentfootprint.sources.records import Limits

T = TypeVar("T")

_MOST_SESSIONS = 50
_MOST_PER_SESSION = 24
_PER_TEXT = 3
_LARGEST_PIECE = 16 << 20
_MOST_BATCHES = 8
_TEXT_READ = 20_000
_STRETCH = re.compile(r"(?<![\w/\\.-])\w[\w ,-]{14,46}\w")
"""No encoding escapes these characters. It does not start within a path."""
_FEWEST_DIFFERENT = 10


def samples_of_sessions(plan: Plan) -> list[str]:
    samples: list[str] = []
    try:
        for removal in spread(plan.removals, _MOST_SESSIONS):
            with suppress(OSError, FootprintError):  # The receipt says how many there were.
                samples += samples_of(_said_in(plan.holders, removal))
    finally:
        plan.holders.close()
    return samples


def samples_of(texts: Iterable[str]) -> list[str]:
    """Distinctive stretches, from all over the texts."""
    found: list[str] = []
    for text in texts:
        stretches = _STRETCH.findall(text, 0, _TEXT_READ)
        found += spread([s for s in stretches if _is_distinctive(s)], _PER_TEXT)
    return spread(list(dict.fromkeys(found)), _MOST_PER_SESSION)


def _is_distinctive(stretch: str) -> bool:
    """One word of ASCII letters and underscores is likely a name in some program."""
    is_name = stretch.isascii() and stretch.replace("_", "").isalpha()
    return len(set(stretch)) >= _FEWEST_DIFFERENT and not is_name


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most so many, at even steps from the first."""
    count = min(len(items), most)
    return [items[at * len(items) // count] for at in range(count)]


def _said_in(holders: Holders, removal: Removal) -> Iterator[str]:
    databases = [
        rows_of_pieces(share.place.name, list(_beginnings(holders, share)))
        for share in removal.shares
        if isinstance(share.parts[0], RowsPart)
    ]
    trees = [Folder(path) for path in files_of(removal.session) if path.is_file()]
    # Readers tell some files by the folders that they lie in.
    files = [replace(file, name=file.address) for file in take_inventory(trees).files]
    for conversation in gather_conversations(
        files, databases, Limits(), _MOST_BATCHES
    ).conversations:
        for message in conversation.turns:
            # Agents put their own instructions in the user's mouth, within a tag.
            if message.role != "user" or not message.content.lstrip().startswith("<"):
                yield message.content
            yield from (str(call.arguments) for call in message.tool_calls)


def _beginnings(holders: Holders, share: Share) -> Iterator[Piece]:
    for piece in holders[share.place].read(share):
        blocks, size = [], 0
        for block in piece.content():
            size += len(block)
            if size <= _LARGEST_PIECE:
                blocks.append(block)
        yield replace(piece, content=blocks.copy)
