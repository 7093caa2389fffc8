"""Bytes spelled as text: base64, data: URLs and hex."""

import binascii
import re
from itertools import repeat

from agentfootprint.sources.decode.binary import UNDECODED, deserialise, is_media
from agentfootprint.sources.decode.containers import container_kind
from agentfootprint.sources.decode.value_counts import holds_more_values_than

SHORTEST = 40
"""Below this, base64 cannot be told from an id."""
_SHORTEST_UNRECOGNISED = 256
_MOST_VALUES_TRIED = 1 << 20

_DATA_URL = rb"data:[\w.+/;=-]{0,200};base64,"
_HEX_PREFIX = rb"\\\\?x"  # PostgreSQL's bytea, as COPY and psql write it.
SPELLING_PREFIX = re.compile(_DATA_URL + b"|" + _HEX_PREFIX)
EMBEDDED_RUN = re.compile(
    rb"(?:%s|%s)[\w+/-]{%d,}={0,2}|(?<![\w+/-])[\w+/-]{%d,}={0,2}"
    % (_DATA_URL, _HEX_PREFIX, SHORTEST, _SHORTEST_UNRECOGNISED)
)
_PROBE_LENGTH = 128
_LONG_WORD = re.compile(rb"[\w+/-]{%d}" % _PROBE_LENGTH)
_WRAPPED = re.compile(rb"(?:[^\r\n]{60,128}\r?\n)*+[^\r\n]*\r?\n?")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_HEX_DIGITS = b"0123456789abcdefABCDEF"
_READABLE = re.compile(r"[^\x00-\x08\x0e-\x1a\x1c-\x1f]*")


def decode_spelled_bytes(text: bytes) -> bytes | None:
    """The bytes that the whole of `text` spells, if it does."""
    prefix = SPELLING_PREFIX.match(text)
    body = text[prefix.end() :] if prefix else text
    if b"\n" in body:
        if not _WRAPPED.fullmatch(body):
            return None
        body = body.translate(None, b"\r\n")
    is_hex = not body[:512].translate(None, _HEX_DIGITS)
    try:
        if is_hex:
            data = binascii.a2b_hex(body)
        else:
            padded = body.translate(_URL_SAFE) + b"=" * (-len(body) % 4)
            data = binascii.a2b_base64(padded, strict_mode=True)
    except binascii.Error:
        return None
    if not data:
        return None
    mixed_case = not (is_hex or body[:512].islower() or body[:512].isupper())
    unmistakable = prefix or (mixed_case and len(body) >= _SHORTEST_UNRECOGNISED)
    return data if unmistakable or _recognised(data) else None


def split_spelled_bytes(text: bytes) -> tuple[list[bytes], list[bytes]]:
    """The stretches of plain text in `text`, and the bytes that long runs between them spell."""
    if not _has_long_word(text):
        return [text], []
    plain, found, done = [], [], 0
    for run in EMBEDDED_RUN.finditer(text):
        if (data := decode_spelled_bytes(run[0])) is not None:
            plain.append(text[done : run.start()])
            found.append(data)
            done = run.end()
    if not found:
        return [text], []
    plain.append(text[done:])
    return [part for part in plain if part.strip()], found


def _has_long_word(text: bytes) -> bool:
    """Whether `text` may hold a kilobyte of base64 or hex.

    It probes at intervals that no such run can fall between, since a search is far slower.
    """
    offsets = range(_PROBE_LENGTH, len(text), 1024 - _PROBE_LENGTH)
    return any(map(_LONG_WORD.match, repeat(text), offsets))


def _recognised(data: bytes) -> bool:
    """Whether decoded bytes are in a known format, which shows that the decoding was right."""
    if is_media(data) or container_kind(data):
        return True
    if len(data) > _MOST_VALUES_TRIED and holds_more_values_than(_MOST_VALUES_TRIED, data):
        return True  # Whether so many may be built is for the input's allowance to say.
    if deserialise(data) is not UNDECODED:
        return True
    try:
        return bool(_READABLE.fullmatch(data.decode()[:1024]))
    except UnicodeDecodeError:
        return False
