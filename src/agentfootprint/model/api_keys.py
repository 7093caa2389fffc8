"""Which key belongs to a provider, and keeping it out of what the provider says."""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from agentfootprint.model.providers import MAKERS, known_provider

PLACEHOLDER_KEY = "not-a-real-key"
GENERAL_VARIABLE = "AGENTFOOTPRINT_API_KEY"

_REDACTED = b"[redacted]"
_SHORTEST_SECRET = 8
_MASKED = re.compile(rb"[\w/+-]{0,32}(?:\*{3,}|\.{3})[\w/+=-]+")


def default_key_variable(base_url: str) -> str | None:
    """Only a variable that is known to be meant for this address."""
    if os.environ.get(GENERAL_VARIABLE):
        return GENERAL_VARIABLE
    if provider := known_provider(base_url):
        return _first_set(provider.key_variables) or provider.key_variables[0]
    return _first_set(
        name
        for maker in MAKERS
        if os.environ.get(maker.url_variable, "").rstrip("/") == base_url.rstrip("/")
        for name in maker.key_variables
    )


def _first_set(variables: Iterable[str]) -> str | None:
    return next(filter(os.environ.get, variables), None)


def without_key(value: str, key: str | None) -> str:
    """A variable's value, with the stand-in for the key."""
    if key and (len(key) >= _SHORTEST_SECRET or value.strip() == key):
        return value.replace(key, PLACEHOLDER_KEY)
    return value


def redact(text: bytes, key: str | None, *, error: bool) -> bytes:
    """In an answer a short key, such as "ollama", may be an ordinary word, and is left."""
    if not key:
        return text
    if len(key) < _SHORTEST_SECRET:
        return re.sub(rb"\b%b\b" % re.escape(key.encode()), _REDACTED, text) if error else text
    escaped = json.dumps(key)[1:-1]
    for spelling in (key, escaped, escaped.replace("/", "\\/"), quote(key, safe="")):
        text = text.replace(spelling.encode(), _REDACTED)
    if error:  # Some quote both ends of the key, with stars between.
        ending = key[-4:].encode()
        text = _MASKED.sub(lambda word: _REDACTED if word[0].endswith(ending) else word[0], text)
    return text
