"""Finding and masking API keys and tokens, of the kinds whose prefixes leave no doubt."""

import re
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, MatchKind

SIGNATURE_NAMES = frozenset({"signature", "thoughtSignature", "thought_signature"})
"""The members in which a model's provider signs a block. They are tokens, but not credentials."""

# An older OpenAI key has its mark in the middle.
_OLD_OPENAI_MARK, _BEFORE_OLD_OPENAI_MARK = b"T3BlbkFJ", 23
# A line end may be spelled as JSON's escape, in text that could not be decoded.
_WORD_START = rb"(?:(?<![\w+/]....)|(?<=\\[nrt]....))"
_LINE_END = rb"(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)[ \t]{0,64}"

# Each kind of key: its name, the prefix that is searched for, and a pattern for the rest of it.
_KINDS = [
    ("Anthropic API key", b"sk-ant-", rb"[a-z]+\d\d-[\w-]{80,}"),
    ("OpenAI API key", b"sk-proj-", rb"[\w-]{48,}"),
    ("OpenAI API key", b"sk-svcacct-", rb"[\w-]{48,}"),
    ("OpenAI API key", _OLD_OPENAI_MARK, rb"(?<=sk-\w{28})[A-Za-z0-9]{20}"),
    ("OpenRouter API key", b"sk-or-v1-", rb"[0-9a-f]{64}"),
    ("AWS access key", b"AKIA", rb"(?!\w{9}EXAMPLE)[A-Z2-7]{16}"),
    ("Google API key", b"AIzaSy", rb"[\w-]{33}"),
    ("GitHub token", b"ghp_", rb"[A-Za-z0-9]{36}"),
    ("GitHub token", b"github_pat_", rb"\w{82}"),
    ("Slack token", b"xoxb-", rb"\d{10,}-\d{10,}-[A-Za-z0-9]{24}"),
    ("LangSmith API key", b"lsv2_", rb"(pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}"),
    (
        "private key",
        b"PRIVATE KEY-----",
        rb"%s[A-Za-z0-9+/]{60}(?:[A-Za-z0-9+/=]++|%s)*+" % (_LINE_END, _LINE_END),
    ),
]
# What must hold before and after a key's rest, in text whose own ends are known.
_EDGES = {
    b"AKIA": (_WORD_START, rb"(?![\w+/])"),
    b"AIzaSy": (b"", rb"(?![\w+/-])"),
    b"ghp_": (b"", rb"\b"),
    b"github_pat_": (b"", rb"\b"),
}
_PREFIXES = BytesAhoCorasick([prefix for _, prefix, _ in _KINDS], MatchKind.LeftmostFirst)
_BOUNDED_RESTS = [
    re.compile(rest.join(_EDGES.get(prefix, (b"", b"")))) for _, prefix, rest in _KINDS
]
_BARE_RESTS = [re.compile(rest) for _, _, rest in _KINDS]
_BASE64 = re.compile(rb"[A-Za-z0-9+/]*")
_BASE64_MARGIN = 48
_FEWEST_DISTINCT_SYMBOLS = 8  # A placeholder such as xxxx... has fewer.


def find_credentials(text: bytes) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each key that stands as a word of its own in `text`."""
    return _find(text, _BOUNDED_RESTS)


def find_bare_credentials(data: bytes) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each key, even where it runs into its neighbours.

    This is for binary data and names, where nothing sets a key apart.
    """
    for kind, start, end in _find(data, _BARE_RESTS):
        around = data[max(start - _BASE64_MARGIN, 0) : end + _BASE64_MARGIN]
        # Base64 spells a short prefix now and then, by chance.
        if len(around) <= 2 * _BASE64_MARGIN or not _BASE64.fullmatch(around):
            yield kind, start, end


def find_prefixes(data: bytes) -> list[int]:
    """The offset of each key prefix in `data`. A key may or may not lie there."""
    return [start for _, start, _ in _PREFIXES.find_matches_as_indexes(data)]


def _find(text: bytes, rests: list[re.Pattern[bytes]]) -> Iterator[tuple[str, int, int]]:
    for index, start, end in _PREFIXES.find_matches_as_indexes(text):
        rest = rests[index].match(text, end)
        if rest and len(set(rest[0][-40:])) >= _FEWEST_DISTINCT_SYMBOLS:
            kind, prefix, _ = _KINDS[index]
            before = _BEFORE_OLD_OPENAI_MARK if prefix == _OLD_OPENAI_MARK else 0
            yield kind, start - before, rest.end()


def mask_credentials(text: bytes) -> bytes:
    """`text`, with an asterisk for each byte of each key."""
    masked = bytearray(text)
    for _, start, end in find_credentials(text):
        masked[start:end] = b"*" * (end - start)
    return bytes(masked)


def mask_credentials_in(text: str) -> str:
    """`mask_credentials` for text. Where there are none, it is the same object."""
    encoded = text.encode("utf-8", "surrogatepass")
    if not any(find_credentials(encoded)):
        return text
    return mask_credentials(encoded).decode("utf-8", "surrogatepass")
