"""Finding a store's sessions, each with all its parts. Nothing is changed or created."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import Kind, parse_operand
from agentfootprint.core.text import valid_text
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions import files, rows
from agentfootprint.frameworks.sessions.collector import Collector
from agentfootprint.frameworks.sessions.parts import Catalog
from agentfootprint.frameworks.sessions.shared import collect_shared
from agentfootprint.frameworks.sessions.understood import schema_doubt
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.files.tree import Folder, StrPath
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.servers.server import UnreadableTableError
from agentfootprint.sources.sql import Sql
from agentfootprint.sources.sqlite.connect import snapshot

_SQLITE_MAGIC = b"SQLite format 3\0"
_SMALLEST_PAGE = 512


def find_sessions(*stores: StrPath, tool: str | None = None) -> Catalog:
    """The sessions in some files, folders and PostgreSQL databases.

    A session that is spread over several of them is one session. So give all the places in which
    a tool keeps its parts, such as a folder of its own for its databases.

    Closing a file drops a process's SQLite locks on it, so do not call this in a process that has
    one of the databases open.

    Args:
        tool: Look only for the sessions of the tool with this profile.
    """
    search = _Search(tool)
    places = []
    for store in stores:
        operand = parse_operand(store)
        if operand.kind is not Kind.PATH:
            search.read_server(operand.reveal())
        else:
            Folder(store)  # It refuses what cannot be read, and says why.
            # Links stay unresolved, since rules go by their names.
            places.append(Path(os.path.abspath(Path(store).expanduser())))  # noqa: PTH100
    for path in files.walk(places, lambda error: search.warn(error.filename, error)):
        search.read_file(path)
    return search.finish()


class _Search:
    """The collectors of all tools, which are each offered every file and database."""

    def __init__(self, tool: str | None) -> None:
        self._collectors = [
            Collector(name, profile.sessions)
            for name, profile in profiles().items()
            if profile.sessions and tool in (None, name)
        ]
        if not self._collectors:
            raise UsageError(f"No profile says what belongs to a session of {tool!r}.")
        self._warnings: list[str] = []

    def finish(self) -> Catalog:
        sessions = [session for collector in self._collectors for session in collector.finish()]
        sessions.sort(key=lambda session: (-session.bytes, session.tool, session.home, session.id))
        return Catalog(sessions, self._warnings)

    def warn(self, place: StrPath, cause: object) -> None:
        cause = getattr(cause, "strerror", None) or cause
        self._warnings.append(f"Could not read the sessions in {_shown(place)}: {cause}.")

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
            return None
        with self._reading(path):
            for collector in self._collectors:
                if match := files.file_rule(collector.rules, path):
                    return files.collect_file(collector, path, *match)
                for rule in collector.rules.lines:
                    if files.store_folder(collector.rules, path, rule.file):
                        return files.collect_lines(collector, path, rule)
            is_wanted = any(rows.rules_for(each.rules, path) for each in self._collectors)
            if is_wanted and _is_sqlite(path):
                with snapshot(path) as connection:
                    self._read_database(Sql(connection), path)
        return None

    def read_server(self, address: str) -> None:
        if (server := server_at(address)) is None:
            raise UsageError("Sessions can be listed in files, folders and PostgreSQL databases.")
        with server.connect() as view:
            for schema, querying in view.each_schema():
                try:
                    with querying as sql:
                        self._read_database(sql, f"{server.name}#{schema}")
                except UnreadableTableError as error:
                    self.warn(server.name, error)

    def _read_database(self, sql: Sql, database: Path | str) -> None:
        for collector in self._collectors:
            if doubt := schema_doubt(collector.tool, collector.rules, sql):
                self.warn(database, doubt)
                continue
            for table in rows.collect_rows(collector, sql, database):
                self.warn(database, f"table {table} lacks a column that {collector.tool} has")
            collect_shared(collector, sql, database)


def _is_sqlite(path: Path) -> bool:
    """Whether a file is a database. Most others are told by their size, and are not opened."""
    if not path.is_file() or path.stat().st_size % _SMALLEST_PAGE:
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def _shown(place: StrPath) -> str:
    return valid_text(os.fsencode(place))
