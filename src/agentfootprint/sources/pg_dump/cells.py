"""A dump's spellings of values, as the cells that the server itself would give."""

import binascii
import re

Cell = str | bytes | int | float | bool | None

_ESCAPE = re.compile(rb"\\([0-7]{1,3}|.)", re.DOTALL)
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_HEX_BYTES = re.compile(rb"\\x(?:[0-9a-f]{2})*+")


def copied_cell(field: bytes, kind: bytes | None) -> Cell:
    """The value of a field of COPY's text format. `kind` is the first word of its column's type."""
    if field == rb"\N":
        return None
    return _typed(_unescaped(field), kind)


def inserted_cell(tokens: list[bytes], kind: bytes | None, *, has_escapes: bool) -> Cell:
    """The value of an INSERT's literal. `has_escapes` says what a backslash in a string means."""
    literal = tokens[0]
    if literal in (b"NULL", b"DEFAULT"):
        return None
    if not literal.endswith(b"'"):
        return _typed(literal, kind)
    prefix, _, rest = literal.partition(b"'")
    text = rest[:-1].replace(b"''", b"'")
    return _typed(_unescaped(text) if has_escapes or prefix == b"E" else text, kind)


def _typed(text: bytes, kind: bytes | None) -> Cell:
    """Raises a ValueError if `text` is no value of that kind."""
    match kind:
        case b"bytea" if text.startswith(rb"\x"):
            return binascii.a2b_hex(text[2:])
        case b"bytea":  # The server's bytea_output was `escape`.
            return _unescaped(text)
        case b"smallint" | b"integer" | b"bigint":
            return int(text)
        case b"real" | b"double":
            return float(text)
        case b"boolean":
            return text.startswith(b"t")
        case None if _HEX_BYTES.fullmatch(text):  # A dump of data alone names no types.
            return binascii.a2b_hex(text[2:])
    try:
        return text.decode()
    except UnicodeDecodeError:  # A database in SQL_ASCII may hold any bytes as text.
        return text


def _unescaped(text: bytes) -> bytes:
    return _ESCAPE.sub(_escaped_byte, text) if b"\\" in text else text


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8) & 0xFF]) if code[0] in b"01234567" else _CONTROLS.get(code, code)
