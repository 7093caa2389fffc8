"""Finding a name or a text in a conversation, where it may be wrapped in JSON."""

import json
import re
from collections.abc import Sequence

from agentfootprint.model.conversation import ToolUse, Turn

_MOST_JSON_LAYERS = 3
_QUOTE_IN_A_SHELL_WORD = r"""'\"'\"'"""


def call_as_text(use: ToolUse) -> str:
    """A call's tool and arguments, with the names in a shell command spelled as they are."""
    arguments = json.dumps(use.arguments, ensure_ascii=False)
    return f"{use.name} {arguments}".replace(_QUOTE_IN_A_SHELL_WORD, "'")


def mentions(text: str, name: str) -> list[int]:
    """Where `name` stands whole: a.txt is not in data.txt, nor in a.txt.bak."""
    pattern = rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)"
    return [match.start() for match in re.finditer(pattern, text, re.ASCII)]


def any_turn_holds(turns: Sequence[Turn], text: str) -> bool:
    """Whether `text` is in a turn, in any of its spellings."""
    return any(form in turn.text for form in spellings(text) for turn in turns)


def spellings(text: str) -> set[str]:
    """`text` as it may stand in a tool's result, which can arrive in several layers of JSON."""
    forms = {text}
    for _ in range(_MOST_JSON_LAYERS):
        for form in list(forms):
            forms |= {json_escaped(form), json_escaped(form, ensure_ascii=False)}
    return forms


def json_escaped(text: str, *, ensure_ascii: bool = True) -> str:
    """`text` as it stands between the quotes of a JSON string."""
    return json.dumps(text, ensure_ascii=ensure_ascii)[1:-1]
