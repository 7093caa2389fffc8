"""Agno's conversations: each run's own messages, one run after another."""

from agentfootprint.frameworks.history.messages import unwrap
from agentfootprint.frameworks.history.reader import Entry, Reader
from agentfootprint.frameworks.history.shapes import parse_messages


class AgnoReader(Reader):
    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self._prompts: dict[str, object] = {}

    def read(self, entry: Entry) -> None:
        row = entry.record
        runs = [unwrap(row["run_data"])] if "run_data" in row else unwrap(row.get("runs"))
        for run in runs if isinstance(runs, list) else ():
            own = [item for item in run.get("messages") or () if not item.get("from_history")]
            messages = parse_messages(own)
            if messages and messages[0].role == "system":  # Every run repeats it.
                prompt = messages[0]
                if self._prompts.get(entry.session) == prompt:
                    del messages[0]
                self._prompts[entry.session] = prompt
            self.append(entry, messages)
