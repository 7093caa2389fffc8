"""What a history reader is given, and where it puts what it finds."""

from collections import Counter, defaultdict
from typing import Any

from msgspec import Struct

from agentfootprint.frameworks.history.messages import Conversation, Message
from agentfootprint.frameworks.history.shapes import extend

_BRANCHES_COMPARED = 16


class UnknownRecordError(ValueError):
    """A record, or a part of one, is of a kind that its reader does not know. Give the kind."""


class Entry(Struct, frozen=True):
    """A row (a dict whose text cells are bytes) or a JSON record."""

    record: Any
    source: str
    session: str


class Reader:
    """Turns one tool's records into conversations.

    A profile's reader gets each of its tool's records in turn, and then `finish`.

    A record that makes `read` raise a LookupError, TypeError, AttributeError or ValueError is
    reported as not understood. Raise `UnknownRecordError` for one of a kind that is new.
    """

    def __init__(self, tool: str) -> None:
        self._tool = tool
        self._growing: dict[tuple[str, str], Conversation] = {}
        self._saved: dict[tuple[str, str], list[Conversation]] = defaultdict(list)
        self._added: list[Conversation] = []
        self.unknown: Counter[tuple[str, str]] = Counter()
        """How many records of each unknown kind were passed over, by source and kind."""
        self.warnings: list[tuple[str, str]] = []
        """Each is a source, and a sentence on what its conversations lack."""

    def read(self, entry: Entry) -> None:
        """Take in one record, by calling `append` or `snapshot` or by keeping it for `finish`."""
        raise NotImplementedError

    def reads_whole(self, array: list[Any]) -> bool:
        """Whether a JSON array is one record. If not, each of its members is one."""
        return True

    def finish(self) -> None:
        """Called after the last record, for a reader that must join tables."""

    def append(self, entry: Entry, messages: list[Message], *, continues: bool = False) -> None:
        """Add messages to the end of the entry's session.

        With `continues`, an assistant's message is the next part of the one before it.
        """
        key = (entry.source, entry.session)
        if key not in self._growing:
            self._growing[key] = Conversation(self._tool, entry.session, entry.source, [])
        extend(self._growing[key].messages, messages, continues=continues)

    def snapshot(self, entry: Entry, messages: list[Message], *, whole: bool = True) -> None:
        """Take in a whole history as it was saved. One that only begins a longer one is dropped."""
        new = Conversation(self._tool, entry.session, entry.source, messages, whole)
        if not (turns := new.turns):
            return
        branches = self._saved[entry.session, turns[0].content]
        for old in reversed(branches[-_BRANCHES_COMPARED:]):
            if _absorb(old, new, turns):
                return
        branches.append(new)

    def add(self, conversation: Conversation) -> None:
        """Take in a conversation that the reader has put together itself."""
        self._added.append(conversation)

    def pass_over(self, source: str, kind: object) -> None:
        """Count a record of an unknown kind, where raising would lose what is known beside it."""
        self.unknown[source, str(kind)] += 1

    def warn(self, source: str, sentence: str) -> None:
        """Tell the user what a source's conversations lack, such as a fork's missing parent."""
        self.warnings.append((source, sentence))

    def conversations(self) -> list[Conversation]:
        """Every conversation that was found."""
        saved = (conversation for branches in self._saved.values() for conversation in branches)
        return [found for found in (*self._growing.values(), *saved, *self._added) if found.turns]


class ObjectReader(Reader):
    """For a tool whose records are all objects. An array is several, as `jq -s` gathers them."""

    def reads_whole(self, array: list[Any]) -> bool:
        return False


def _absorb(old: Conversation, new: Conversation, turns: list[Message]) -> bool:
    """Make `old` the longer of the two, if one begins the other under the same system prompt."""
    old_turns = old.turns
    shared = min(len(turns), len(old_turns))
    if turns[:shared] != old_turns[:shared]:
        return False
    prompts = [[m for m in each.messages if m.role == "system"] for each in (old, new)]
    if all(prompts) and prompts[0] != prompts[1]:
        return False
    if len(turns) > len(old_turns):
        old.source, old.whole, old.messages = new.source, new.whole, new.messages
    if not any(message.role == "system" for message in old.messages):
        old.messages = prompts[0] + prompts[1] + old.messages
    return True
