"""Cutting a dump's lines into SQL statements, and a statement into tokens."""

import re
from collections.abc import Iterator

from agentfootprint.sources.decode.allowance import PastLimitError

_NAME = rb'(?:"[^"]*+")++|[\w$\x80-\xff]++'
_TOKEN = re.compile(rb"[EBX]?(?:'[^']*+')++|[-+]?\d[\d.]*+(?:e[-+]?\d+)?|%b|\S" % _NAME)
# A quote within a string is always doubled, which reads as two strings side by side.
_OPENING = re.compile(rb"""['"]|(?<![\w$])\$\w*\$|--""")


class DamagedDumpError(Exception):
    """The dump is not as pg_dump writes one. The message says how."""


def read_statement(first: bytes, lines: Iterator[bytes], most_bytes: int) -> bytes:
    """The statement that begins on the line `first`. Its further lines are taken from `lines`."""
    statement, line, closing = bytearray(), first, b""
    while True:
        code, closing = _without_comment(line, closing)
        statement += code
        if not closing and code.rstrip().endswith(b";"):
            return bytes(statement)
        if len(statement) > most_bytes:
            raise PastLimitError("a statement that is larger than a record may be")
        if not (line := next(lines, b"")):
            raise DamagedDumpError("the dump ends within a statement")


def _without_comment(line: bytes, closing: bytes) -> tuple[bytes, bytes]:
    """A line's code, and the mark that would close the quotation in which it ends, if any.

    Args:
        closing: That mark, for the line before.
    """
    at = 0
    while True:
        if closing:
            if (end := line.find(closing, at)) < 0:
                return line, closing
            at = end + len(closing)
        if not (opening := _OPENING.search(line, at)):
            return line, b""
        if opening[0] == b"--":
            return line[: opening.start()] + b"\n", b""
        closing, at = opening[0], opening.end()


def tokens_of(statement: bytes) -> Iterator[bytes]:
    """Its names, strings, numbers and marks, as they are written."""
    return (found[0] for found in _TOKEN.finditer(statement))


def bracketed(tokens: Iterator[bytes]) -> list[list[bytes]]:
    """The items between commas, up to the bracket that closes the one that was just read."""
    items: list[list[bytes]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in (b"(", b"[")) - (token in (b")", b"]"))
        if depth < 0:
            return [item for item in items if item]
        if token == b"," and not depth:
            items.append([])
        else:
            items[-1].append(token)
    raise DamagedDumpError("a statement has a bracket that is never closed")


def name_in(token: bytes) -> str:
    name = token[1:-1].replace(b'""', b'"') if token.startswith(b'"') else token
    return name.decode(errors="replace")


def table_name(tokens: Iterator[bytes]) -> tuple[str, bytes]:
    """A table's name as a scan of the server gives it, and the token that follows the name."""
    name, following = name_in(next(tokens, b"")), next(tokens, b"")
    if following != b".":
        return name, following
    relation = name_in(next(tokens, b""))
    return relation if name == "public" else f"{name}.{relation}", next(tokens, b"")
