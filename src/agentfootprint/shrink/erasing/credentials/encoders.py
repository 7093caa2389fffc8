"""Redoing one layer of encoding around new content, in the manner of the old."""

import binascii
import bz2
import json
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from agentfootprint.core.zstd import zstd
from agentfootprint.sources.decode.bytes_as_text import SPELLING_PREFIX

COMPRESSIONS = ("gzip", "zlib", "zstd", "xz", "bzip2")

_ESCAPE = re.compile(rb"(\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.)", re.DOTALL)
_NEEDS_ESCAPE = re.compile(rb'["\\\x00-\x1f]')
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_STR_8, _BIN_8 = 0xD9, 0xC4


class UnreachableError(Exception):
    """A key must stay where it is. The message is a clause: why."""


def compress(kind: str, blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """`size` bytes in one of COMPRESSIONS."""
    compressor: Any
    if kind == "zstd":
        compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})
        compressor.set_pledged_input_size(size)  # Some readers refuse a frame that lacks it.
    elif kind in ("gzip", "zlib"):
        compressor = zlib.compressobj(9, wbits=_GZIP_WINDOW if kind == "gzip" else zlib.MAX_WBITS)
    else:
        compressor = lzma.LZMACompressor() if kind == "xz" else bz2.BZ2Compressor()
    yield from map(compressor.compress, blocks)
    yield compressor.flush()


def unescape(body: bytes) -> bytes:
    """What stands between a JSON string's quotes, as UTF-8. Bytes that are not valid stay."""
    if b"\\" not in body:
        return body
    try:
        return msgspec.json.decode(b'"%s"' % body, type=str).encode()
    except ValueError:
        return _ESCAPE.sub(lambda escape: _meaning(escape[0]), body)


def escape_like(body: bytes, old: bytes, new: bytes) -> bytes:
    """A JSON string's `body`, which means `old`, changed to mean `new`.

    Writers differ in what they escape. If the length is the same, all else keeps its spelling.
    """
    if len(new) != len(old):
        text = json.dumps(new.decode(errors="surrogatepass"), ensure_ascii=body.isascii())
        return text[1:-1].encode(errors="backslashreplace")
    parts, at = [], 0
    for number, spelling in enumerate(_ESCAPE.split(body)):
        meaning = _meaning(spelling) if number % 2 else spelling
        now = new[at : at + len(meaning)]
        parts.append(spelling if now == meaning else _NEEDS_ESCAPE.sub(_escaped, now))
        at += len(meaning)
    return b"".join(parts)


def _meaning(escape: bytes) -> bytes:
    if (common := _COMMON_ESCAPES.get(escape)) is not None:
        return common
    return str(json.loads(b'"%s"' % escape)).encode(errors="surrogatepass")


_COMMON_ESCAPES = {b"\\n": b"\n", b'\\"': b'"', b"\\\\": b"\\", b"\\t": b"\t"}


def _escaped(symbol: re.Match[bytes]) -> bytes:
    return msgspec.json.encode(symbol[0].decode())[1:-1]


def spell_like(text: bytes, old: bytes, new: bytes) -> bytes:
    """`new` in the base64 or hex in which `text` spells `old`: alphabet, padding and lines.

    Raises:
        UnreachableError: No manner gives `text` again, or `text` does not show which is meant.
    """
    prefix = found[0] if (found := SPELLING_PREFIX.match(text)) else b""
    body = text[len(prefix) :].rstrip(b"\r\n")
    closing = text[len(prefix) + len(body) :]
    line_end = b"\r\n" if b"\r\n" in body else b"\n"
    lines = body.split(line_end)
    digits = b"".join(lines)
    pairs = zip(_spellings(old), _spellings(new), strict=True)
    fitting = [after for before, after in pairs if before == digits]
    # Padding that nothing calls for is taken to be wanted, since few readers refuse it.
    if len({after.rstrip(b"=") for after in fitting}) != 1:
        raise UnreachableError("it is in base64 or hex whose exact form cannot be told")
    width = len(lines[0]) if len(lines) > 1 else len(fitting[0])
    wrapped = (fitting[0][at : at + width] for at in range(0, len(fitting[0]), width))
    return prefix + line_end.join(wrapped) + closing


def _spellings(data: bytes) -> Iterator[bytes]:
    standard = binascii.b2a_base64(data, newline=False)
    for padded in (standard, standard.translate(_URL_SAFE)):
        yield padded
        yield padded.rstrip(b"=")
    yield binascii.b2a_hex(data)
    yield binascii.b2a_hex(data).upper()


def msgpack_header(head: bytes, kind: str, length: int) -> bytes:
    """The header of a "str", "bin" or "ext" of another length. An ext keeps the type in `head`."""
    first = {"str": _STR_8, "bin": _BIN_8, "ext": _BIN_8 + 3}[kind]
    step = (length > 0xFF) + (length > 0xFFFF)  # The forms for 8, 16 and 32 bits follow in turn.
    return (
        bytes([first + step]) + length.to_bytes(1 << step) + (head[-1:] if kind == "ext" else b"")
    )
