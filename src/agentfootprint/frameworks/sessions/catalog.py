"""Finding a store's sessions, each with all its parts. Nothing is changed or created."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw

from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import Kind, parse_operand
from agentfootprint.core.text import valid_text
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions import files, records, rows
from agentfootprint.frameworks.sessions.extent import whole_store
from agentfootprint.frameworks.sessions.parts import Catalog
from agentfootprint.frameworks.sessions.roots import absolute
from agentfootprint.frameworks.sessions.shared import collect_shared
from agentfootprint.frameworks.sessions.tool_search import ToolSearch
from agentfootprint.frameworks.sessions.understood import schema_doubt
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.files.tree import Folder, StrPath
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.servers.postgres.server import PostgresServer
from agentfootprint.sources.servers.server import ServerView, UnreadableTableError
from agentfootprint.sources.sql import Sql
from agentfootprint.sources.sqlite.connect import snapshot

_SQLITE_MAGIC = b"SQLite format 3\0"
_SMALLEST_PAGE = 512


def find_sessions(*stores: StrPath, tool: str | None = None) -> Catalog:
    """The sessions in some files, folders and servers' databases.

    A session that is spread over several of them is one session. If they are only a part of a
    tool's store, the rest is searched too, so that each session with a part in them is whole.

    Closing a file drops a process's SQLite locks on it, so do not call this in a process that has
    one of the databases open.

    Args:
        tool: Look only for the sessions of the tool with this profile.
    """
    operands = [(store, parse_operand(store)) for store in stores]
    paths = [store for store, operand in operands if operand.kind is Kind.PATH]
    for store in paths:
        Folder(store)  # It refuses what cannot be read, and says why.
    named = [absolute(store) for store in paths]
    search = _Search(tool, named)
    for _, operand in operands:
        if operand.kind is not Kind.PATH:
            search.read_server(operand.reveal())
    for path in files.walk(whole_store(*named), search.note_error, search.note_link):
        search.read_file(path)
    return search.finish()


class _Search:
    """The collectors of all tools, which are each offered every file and database."""

    def __init__(self, tool: str | None, named: list[Path]) -> None:
        self._tools = [
            ToolSearch(name, profile.sessions, named)
            for name, profile in profiles().items()
            if profile.sessions and tool in (None, name)
        ]
        self._collectors = [each.collector for each in self._tools]
        if not self._tools:
            raise UsageError(f"No profile says what belongs to a session of {tool!r}.")
        self._warnings: list[str] = []
        self._unread: set[str] = set()
        self._of_records: list[str] = []

    def finish(self) -> Catalog:
        sessions = [session for tool in self._tools for session in tool.finish()]
        for database in self._of_records:
            records.spare_namesakes(sessions, database)
        sessions.sort(key=lambda session: (-session.bytes, session.tool, session.home, session.id))
        databases = {each for collector in self._collectors for each in collector.databases}
        return Catalog(sessions, self._warnings, self._unread, databases)

    def warn(self, place: StrPath, cause: object) -> None:
        self._unread.add(os.fspath(place))
        cause = getattr(cause, "strerror", None) or cause
        self._warnings.append(f"Could not read the sessions in {_shown(place)}: {cause}.")

    def note_error(self, error: OSError) -> None:
        self.warn(error.filename, error)

    def note_link(self, link: Path) -> None:
        for tool in self._tools:
            tool.offer_link(link)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            pass  # Its tool has removed it since the folder was listed.
        except (*files.UNREADABLE, apsw.Error) as error:
            self.warn(path, error)

    def read_file(self, path: Path) -> None:
        if is_credential_file(path.name):
            return
        with self._reading(path):
            if any(tool.offer_file(path) for tool in self._tools):
                return
            for tool in self._tools:
                tool.offer_loose_file(path)
            is_wanted = any(rows.rules_for(each.rules, path) for each in self._collectors)
            if is_wanted and is_sqlite(path):
                with snapshot(path) as connection:
                    self._read_database(Sql(connection), path)

    def read_server(self, address: str) -> None:
        if (server := server_at(address)) is None:
            raise UsageError("Sessions can be listed in files, folders and database servers.")
        with server.connect() as view:
            has_schemas = False
            for schema, querying in view.each_schema():
                has_schemas = True
                try:
                    with querying as sql:
                        self._read_database(sql, f"{server.name}#{schema}")
                except UnreadableTableError as error:
                    self.warn(server.name, error)
            if not has_schemas and not isinstance(server, PostgresServer):
                self._read_records(view, server.name)

    def _read_records(self, view: ServerView[Any], server: str) -> None:
        database = f"{server}#"  # It has no schemas.
        self._of_records.append(database)
        for table in view.list_tables():
            try:
                records.collect_records(self._collectors, view, table, database)
            except UnreadableTableError as error:
                self.warn(server, error)

    def _read_database(self, sql: Sql, database: Path | str) -> None:
        for collector in self._collectors:
            if doubt := schema_doubt(collector.tool, collector.rules, sql):
                self.warn(database, doubt)
                continue
            for table in rows.collect_rows(collector, sql, database):
                self.warn(database, f"table {table} lacks a column that {collector.tool} has")
            collect_shared(collector, sql, database)


def is_sqlite(path: Path) -> bool:
    """Whether a file is a database. Most others are told by their size, and are not opened."""
    if not path.is_file() or path.stat().st_size % _SMALLEST_PAGE:
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def _shown(place: StrPath) -> str:
    return valid_text(os.fsencode(place))
