"""The hash by which Claude Code's log of requests names a message."""

import json
import math
from decimal import Decimal
from hashlib import sha256
from typing import Any

_PLAIN_NUMBERS = (1e-6, 1e21)
"""JavaScript writes numbers of this size without an exponent."""


def message_digest(role: str, content: object) -> str:
    """SHA-256 of the message as JSON with sorted keys, with plain text as one text block."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    spelled = _as_javascript_would({"role": role, "content": blocks})
    # JavaScript escapes half of a surrogate pair just as this handler does.
    return sha256(spelled.encode(errors="backslashreplace")).hexdigest()


def row_digest(row: dict[str, Any]) -> str | None:
    """The hash of the message in a transcript's row. Other lines have none, or store their own."""
    match row:
        case {"parentUuid": _, "message": {"role": str(role), "content": content}}:
            return message_digest(role, content)
    return None


def _as_javascript_would(value: object) -> str:
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be", "surrogatepass"))
        members = (f"{_as_javascript_would(k)}:{_as_javascript_would(value[k])}" for k in keys)
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_as_javascript_would, value)) + "]"
    if isinstance(value, float) and math.isfinite(value):
        smallest, too_large = _PLAIN_NUMBERS
        return format(Decimal(repr(value)), "f" if smallest <= abs(value) < too_large else "e")
    return json.dumps(value, ensure_ascii=False)
