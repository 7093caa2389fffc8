"""Gemini CLI's conversations: those of its chats, and the copies that its checkpoints hold."""

import re
from collections import defaultdict

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.gemini_cli.chat import MOST_STRETCHES, Chat
from agentfootprint.frameworks.gemini_cli.stored_message import StoredMessage, turns_of
from agentfootprint.frameworks.history.reader import Entry, ObjectReader, UnknownRecordError

# Saved outputs, debug logs and snapshots of files may be any JSON at all.
_SIDE_FILE = re.compile(r"(^|/)(tool-outputs|tmp/[^/]+/logs|history/[^/]+/\.git)/")


class GeminiReader(ObjectReader):
    """Gives a conversation for each stretch of a chat. A fork or a sub-agent has its own file."""

    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self._chats: dict[Entry, Chat] = defaultdict(Chat)
        self._checkpoints: list[tuple[Entry, list[StoredMessage]]] = []

    def read(self, entry: Entry) -> None:
        record, where = entry.record, Entry(None, entry.source, entry.session)
        if _SIDE_FILE.search(entry.source):
            return
        if "toolCall" in record or "authType" in record:
            contents = record["clientHistory" if "toolCall" in record else "history"]
            messages = [StoredMessage(each["role"], each["parts"], []) for each in contents]
            self._checkpoints.append((where, messages))
        elif "messageId" not in record:  # logs.json only repeats what was typed, for the up arrow.
            for line in (*record.get("messages", ()), record):
                self._apply(where, line)

    def finish(self) -> None:
        for where, chat in self._chats.items():
            for turns in (*chat.stretches, chat.turns()):
                self.snapshot(where, turns)
            if left_out := chat.stretches_left_out:
                self.warn(
                    where.source,
                    f"Its history was rewritten {MOST_STRETCHES + left_out:,} times. Only the "
                    f"first {MOST_STRETCHES} versions and the last are given.",
                )
        # These come last, so that one which only begins a chat is dropped.
        for where, messages in self._checkpoints:
            self.snapshot(where, turns_of(messages))

    def _apply(self, where: Entry, line: Record) -> None:
        try:
            self._chats[where].apply(line)
        except UnknownRecordError as kind:  # The rest of an older release's document still counts.
            self.pass_over(where.source, kind)
