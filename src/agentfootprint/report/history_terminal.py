"""Conversations as a transcript."""

import json
from collections.abc import Iterator

from rich.text import Text

from agentfootprint.frameworks.history.messages import Message
from agentfootprint.measure.history import History
from agentfootprint.report.terminal import printable

_STYLES = {"user": "bold green", "assistant": "bold cyan"}


def render_history(history: History, *, numbered: bool) -> Iterator[Text]:
    step = 0
    for conversation in history.conversations:
        origin = ", ".join(filter(None, (conversation.tool, conversation.source)))
        dropped = "" if conversation.whole else "; earlier messages were dropped"
        yield Text(printable(f"== {conversation.session} ({origin}{dropped})"), "bold")
        for message in conversation.messages:
            step += message.role == "assistant"
            note = f"step {step}" if numbered and message.role == "assistant" else ""
            label = " ".join(filter(None, (message.role, note or message.tool_call_id)))
            yield Text(f"\n[{printable(label)}]", _STYLES.get(message.role, "bold"))
            yield Text("\n".join(f"  {printable(line)}" for line in _lines(message)))
        yield Text()


def _lines(message: Message) -> Iterator[str]:
    yield from message.content.expandtabs(4).splitlines()
    for call in message.tool_calls:
        yield f"→ {call.name}({json.dumps(call.arguments, ensure_ascii=False)}) {call.id}"
