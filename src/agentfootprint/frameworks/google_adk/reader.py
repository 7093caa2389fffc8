"""Google ADK's conversations, from a session's events."""

from agentfootprint.frameworks.history.messages import unwrap
from agentfootprint.frameworks.history.reader import Entry, Reader
from agentfootprint.frameworks.history.shapes import parse_messages


class AdkReader(Reader):
    def read(self, entry: Entry) -> None:
        event = unwrap(entry.record.get("event_data", entry.record))  # Older rows have columns.
        if not event.get("partial"):
            self.append(entry, parse_messages([unwrap(event.get("content"))]))
