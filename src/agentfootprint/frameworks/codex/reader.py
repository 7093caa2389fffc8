"""Codex's conversations, read from its rollouts. Its databases and indexes only repeat them."""

from typing import Any

from agentfootprint.frameworks.codex.replay import (
    Addition,
    Base,
    Change,
    Compaction,
    Replay,
    Rollback,
    Rollout,
    UserTurn,
)
from agentfootprint.frameworks.codex.rollouts import (
    BOOKKEEPING_LINES,
    DISPLAY_EVENTS,
    ROLLOUT_PATH,
    is_encrypted_summary,
    type_of_line,
)
from agentfootprint.frameworks.fields import Record, nested
from agentfootprint.frameworks.history.messages import Conversation, Message, message
from agentfootprint.frameworks.history.reader import Entry, ObjectReader, UnknownRecordError
from agentfootprint.frameworks.history.shapes import is_message, parse_messages

# The model's thoughts, tools that the provider runs itself, and Codex's notes to itself.
_UNSPOKEN_ITEMS = (
    "reasoning",
    "web_search_call",
    "image_generation_call",
    "configuration_update",
    "ghost_snapshot",
)


class CodexReader(ObjectReader):
    """Gathers each rollout's changes, and replays them once every fork's parent has been read."""

    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self._rollouts: dict[str, Rollout] = {}

    def read(self, entry: Entry) -> None:
        line = entry.record
        is_first = entry.source not in self._rollouts
        if is_first and "type" not in line:
            return  # A row of a database, or a line of an index.
        rollout = self._rollouts.setdefault(entry.source, Rollout(entry.session, entry.source))
        if type(line.get("ordinal")) is int:
            rollout.last_ordinal = line["ordinal"]
        if line["type"] == "session_meta":
            if is_first:  # Any later header is the parent's, copied along with its history.
                _read_header(line["payload"], rollout)
        elif change := self._change(line, entry.source):
            rollout.changes.append((rollout.last_ordinal, change))

    def finish(self) -> None:
        # Where a rollout was read twice, as from a store and its backup, the longer copy stands.
        shortest_first = sorted(self._rollouts.values(), key=lambda each: each.last_ordinal)
        by_id = {_id_of(rollout): rollout for rollout in shortest_first}
        for rollout in self._rollouts.values():
            replay = Replay(rollout, by_id)
            for messages, whole in replay.stretches():
                sent = rollout.instructions + messages
                self.add(Conversation(self._tool, rollout.session, rollout.source, sent, whole))
            for problem in replay.problems:
                self.warn(rollout.source, problem)

    def _change(self, line: Record, source: str) -> Change | None:
        """What a line does to the model's history, if anything."""
        kind, payload = line["type"], line.get("payload")
        match kind, payload:
            case "response_item", item:
                return Addition(self._messages([item], source))
            case "compacted", {"replacement_history": list(items)}:
                # Codex keeps the user's messages beside a summary, unless `slim` took them.
                is_bare = bool(items) and all(map(is_encrypted_summary, items))
                return Compaction(self._messages(items, source), whole=not is_bare)
            case "compacted", {"message": str(summary)}:
                self.warn(source, "A compaction kept its summary, but not what was sent with it.")
                return Compaction([message("user", summary)], whole=False)
            case "event_msg", {"type": "user_message"} | {"item": {"type": "UserMessage"}}:
                return UserTurn()
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)}:
                return Rollback(turns)
            case "event_msg", {"type": event} if event in DISPLAY_EVENTS:
                return None
        if kind in BOOKKEEPING_LINES:
            return None
        raise UnknownRecordError(type_of_line(line))

    def _messages(self, items: list[Any], source: str) -> list[Message]:
        """The messages among items of the Responses API. What else they hold is accounted for."""
        for item in items:
            kind = nested(item, "type")
            if is_encrypted_summary(item):
                self.warn(source, "The provider encrypted a compaction's summary.")
            elif not (is_message(item) or kind in _UNSPOKEN_ITEMS):
                self.pass_over(source, f"response_item/{kind}")
        return parse_messages(items)


def _read_header(header: Record, rollout: Rollout) -> None:
    if instructions := nested(header, "base_instructions", "text"):
        rollout.instructions = [message("system", instructions)]
    match header.get("history_base"):
        case {"thread_id": str(parent), "end_ordinal_exclusive": int(end)}:
            rollout.base = Base(parent, end)
        case None:
            pass
        case _:
            raise UnknownRecordError("session_meta/history_base")


def _id_of(rollout: Rollout) -> str:
    """The id by which forks name a rollout. Only its file's name tells that of a revert."""
    named = ROLLOUT_PATH.search(rollout.source)
    return named["id"] if named else rollout.session
