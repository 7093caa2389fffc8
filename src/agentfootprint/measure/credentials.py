"""Keys whose prefixes leave no doubt about what they are."""

import re
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, MatchKind

_KINDS = [
    ("Anthropic API key", b"sk-ant-", rb"[a-z]+\d\d-[\w-]{80,}"),
    ("OpenAI API key", b"sk-proj-", rb"[\w-]{48,}"),
    ("OpenAI API key", b"sk-svcacct-", rb"[\w-]{48,}"),
    ("OpenAI API key", b"T3BlbkFJ", rb"(?<=sk-\w{28})[A-Za-z0-9]{20}"),
    ("OpenRouter API key", b"sk-or-v1-", rb"[0-9a-f]{64}"),
    ("AWS access key", b"AKIA", rb"(?<![\w+/]....)(?!\w{9}EXAMPLE)[A-Z2-7]{16}(?![\w+/])"),
    ("Google API key", b"AIzaSy", rb"[\w-]{33}(?![\w+/-])"),
    ("GitHub token", b"ghp_", rb"[A-Za-z0-9]{36}\b"),
    ("GitHub token", b"github_pat_", rb"\w{82}\b"),
    ("Slack token", b"xoxb-", rb"\d{10,}-\d{10,}-[A-Za-z0-9]{24}"),
    ("LangSmith API key", b"lsv2_", rb"(pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}"),
    ("private key", b"PRIVATE KEY-----", rb"\r?\n[A-Za-z0-9+/]{60}[A-Za-z0-9+/=\r\n]*"),
]
_PREFIXES = BytesAhoCorasick([prefix for _, prefix, _ in _KINDS], MatchKind.LeftmostFirst)
_RESTS = [re.compile(rest) for _, _, rest in _KINDS]
_FEWEST_SYMBOLS = 8  # A placeholder such as xxxx... has fewer.


def find_credentials(text: bytes) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each."""
    for index, start, end in _PREFIXES.find_matches_as_indexes(text):
        rest = _RESTS[index].match(text, end)
        if rest and len(set(rest[0][-40:])) >= _FEWEST_SYMBOLS:
            yield _KINDS[index][0], start, rest.end()


def mask_credentials(text: bytes) -> bytes:
    masked = bytearray(text)
    for _, start, end in find_credentials(text):
        masked[start:end] = b"*" * (end - start)
    return bytes(masked)
