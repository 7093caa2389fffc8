"""A Gemini CLI chat file, replayed line by line."""

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.gemini_cli.stored_message import StoredMessage, turns_of
from agentfootprint.frameworks.history.messages import Message
from agentfootprint.frameworks.history.reader import UnknownRecordError

# Each stretch lists every message again, and a very long chat is rewritten at every turn.
MOST_STRETCHES = 200

_PATCH_KEYS = {"id", "content", "toolCalls", "updates", "removeIds", "orderIds"}


class Chat:
    """The history that a chat's lines build up, and what it was before each rewriting.

    The file only grows. A line adds a message, replaces one, or edits those before it: to rewind,
    to compact, or to shorten old results. The time between two such edits is a stretch.
    """

    def __init__(self) -> None:
        self.stretches: list[list[Message]] = []
        """Those that have ended."""
        self.stretches_left_out = 0
        self._messages: dict[str, StoredMessage] = {}
        self._unsent: set[str] = set()
        """The messages added since the last line of another kind. One that is spoken is followed
        by a `$set` of the time; those that a `$patch` brings in are written just before it."""
        self._grew = False
        """Whether anything was spoken in the present stretch."""

    def turns(self) -> list[Message]:
        """The history as it stands."""
        return turns_of(self._messages.values())

    def apply(self, record: Record) -> None:
        """Take in the file's next line or, for an older release's file, its one document."""
        if "$rewindTo" in record:
            self._rewind(record["$rewindTo"])
        elif "$patch" in record:
            self._patch(record["$patch"])
        elif "id" in record:
            self._add(record)
            return
        elif "$set" in record:
            if "messages" in record["$set"]:
                self._replace_all(record["$set"]["messages"])
        elif "sessionId" not in record:
            raise UnknownRecordError(", ".join(sorted(record)) or "{}")
        self._count_as_spoken()

    def _count_as_spoken(self) -> None:
        self._grew |= bool(self._unsent)
        self._unsent.clear()

    def _add(self, record: Record) -> None:
        message = StoredMessage.from_record(record)
        if "model" in record:  # Only a reply that the model has just given names it.
            self._count_as_spoken()
            self._grew = True
        elif record["id"] not in self._messages:
            self._unsent.add(record["id"])
        self._messages[record["id"]] = message

    def _rewind(self, first_removed: str) -> None:
        """Remove a message and all after it. If it is not there, all go, as in Gemini CLI."""
        self._count_as_spoken()
        self._end_stretch()
        while self._messages and self._messages.popitem()[0] != first_removed:
            pass

    def _replace_all(self, records: list[Record]) -> None:
        messages = {record["id"]: StoredMessage.from_record(record) for record in records}
        self._count_as_spoken()
        self._end_stretch()
        self._messages = messages

    def _patch(self, patch: Record) -> None:
        if unknown := patch.keys() - _PATCH_KEYS:
            raise UnknownRecordError(f"$patch with {', '.join(sorted(unknown))}")
        messages = self._messages
        updated = {
            update["id"]: messages[update["id"]].updated(update)
            for update in (patch, *patch.get("updates", ()))
            if update.get("id") in messages
        }
        removed = [key for key in patch.get("removeIds", ()) if key in messages]
        order = patch.get("orderIds", ())
        # A resume also restates replies in another form and drops notices, which changes nothing.
        if (
            order
            or any(messages[key].said for key in removed)
            or any(new.said != messages[key].said for key, new in updated.items())
        ):
            self._end_stretch()
        messages.update(updated)
        for key in removed:
            messages.pop(key, None)
        for key in order:
            if key in messages:
                messages[key] = messages.pop(key)

    def _end_stretch(self) -> None:
        if self._grew and len(self.stretches) == MOST_STRETCHES:
            self.stretches_left_out += 1
        elif self._grew:
            sent = (message for key, message in self._messages.items() if key not in self._unsent)
            self.stretches.append(turns_of(sent))
        self._grew = False
        self._unsent.clear()
