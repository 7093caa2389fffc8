"""The rows in the SQL script that pg_dump or pg_dumpall writes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentfootprint.sources.pg_dump.cells import Cell, copied_cell, inserted_cell
from agentfootprint.sources.pg_dump.statements import (
    DamagedDumpError,
    bracketed,
    name_in,
    read_statement,
    table_name,
    tokens_of,
)
from agentfootprint.sources.records import Gap

_BEGINS_OR_ENDS = re.compile(rb"-- PostgreSQL database (?:cluster )?dump( complete)?\s*$")
_ENCODING = re.compile(rb"SET client_encoding = '(\w+)'")
# Python knows PostgreSQL's other encodings by their own names, or with `cp` for `WIN`.
_CODECS = {"KOI8R": "koi8-r", "KOI8U": "koi8-u", "LATIN9": "iso8859-15", "SJIS": "cp932"}
_NO_NAMES = "the dump names no columns. Make it without --data-only, or with --column-inserts"


class DumpedRow(NamedTuple):
    table: str
    columns: tuple[str, ...]
    cells: list[Cell]


class Script:
    """Reads a dump's lines once, from first to last.

    Args:
        most_bytes: How large a statement may be.
    """

    def __init__(self, lines: Iterator[bytes], most_bytes: int) -> None:
        self._codec: str | None = None
        self._lines = map(self._as_utf8, lines)
        self._most_bytes = most_bytes
        self._types: dict[str, dict[str, bytes]] = {}
        self._strings_have_escapes = False

    def rows(self) -> Iterator[DumpedRow | Gap]:
        """Raises `DamagedDumpError` where nothing further can be trusted."""
        unfinished = 0
        for line in self._lines:
            if mark := _BEGINS_OR_ENDS.match(line):
                unfinished += -1 if mark[1] else 1
            elif line.strip() and not line.startswith((b"--", b"\\")):  # `\` begins psql's own.
                yield from self._rows_of(read_statement(line, self._lines, self._most_bytes))
        if unfinished > 0:
            raise DamagedDumpError("the dump is cut short")

    def _as_utf8(self, line: bytes) -> bytes:
        try:
            return line.decode(self._codec).encode() if self._codec else line
        except (LookupError, UnicodeError):
            cause = f"its text cannot be read as {self._codec}. Make it with --encoding=UTF8"
            raise DamagedDumpError(cause) from None

    def _rows_of(self, statement: bytes) -> Iterator[DumpedRow | Gap]:
        if start := re.match(rb"CREATE (?:UNLOGGED )?TABLE ", statement):
            self._note_types(tokens_of(statement[start.end() :]))
        elif statement.startswith(b"COPY ") and statement.rstrip().endswith(b"FROM stdin;"):
            yield from self._copied(tokens_of(statement.removeprefix(b"COPY ")))
        elif statement.startswith(b"INSERT INTO "):
            yield from self._inserted(tokens_of(statement.removeprefix(b"INSERT INTO ")))
        elif statement.startswith(b"SET standard_conforming_strings"):
            self._strings_have_escapes = b"off" in statement
        elif setting := _ENCODING.match(statement):
            name = setting[1].decode()
            is_kept = name in ("UTF8", "SQL_ASCII")
            self._codec = None if is_kept else _CODECS.get(name, name.replace("WIN", "cp"))

    def _note_types(self, tokens: Iterator[bytes]) -> None:
        table, following = table_name(tokens)
        items = bracketed(tokens) if following == b"(" else []
        columns = (item for item in items if len(item) > 1 and item[0] != b"CONSTRAINT")
        self._types[table] = {
            name_in(name): b"array" if b"[" in rest[:2] else kind.strip(b'"')
            for name, kind, *rest in columns
        }

    def _heading(self, tokens: Iterator[bytes]) -> tuple[str, tuple[str, ...], list[bytes | None]]:
        """The table that a COPY or an INSERT fills, with its columns and their types."""
        table, following = table_name(tokens)
        types = self._types.get(table, {})
        if following == b"(":
            columns = tuple(name_in(item[0]) for item in bracketed(tokens))
        else:
            columns = tuple(types)
        return table, columns, [types.get(column) for column in columns]

    def _copied(self, tokens: Iterator[bytes]) -> Iterator[DumpedRow | Gap]:
        table, columns, kinds = self._heading(tokens)
        for line in self._lines:
            row = line.rstrip(b"\r\n")
            if row == rb"\.":
                return
            if not line.endswith(b"\n"):
                break
            try:
                fields = zip(row.split(b"\t") if columns else [], kinds, strict=True)
                cells = [copied_cell(field, kind) for field, kind in fields]
            except ValueError:
                yield _misfit(table)
            else:
                yield DumpedRow(table, columns, cells)
        raise DamagedDumpError(f"the dump is cut short, within table {table}")

    def _inserted(self, tokens: Iterator[bytes]) -> Iterator[DumpedRow | Gap]:
        table, columns, kinds = self._heading(tokens)
        for literals in (bracketed(tokens) for token in tokens if token == b"("):
            if not columns:
                yield Gap("unreadable", _NO_NAMES, 0, table)
                continue
            try:
                cells = [
                    inserted_cell(literal, kind, has_escapes=self._strings_have_escapes)
                    for literal, kind in zip(literals, kinds, strict=True)
                ]
            except ValueError:
                yield _misfit(table)
            else:
                yield DumpedRow(table, columns, cells)


def _misfit(table: str) -> Gap:
    return Gap("damaged", f"a row that does not fit the columns of {table}", 0, table)
