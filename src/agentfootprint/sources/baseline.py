"""What was on disk before the agent ran."""

import errno
import logging
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import nullcontext

from msgspec import Struct
from xxhash import xxh3_128

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors.mapping import local_processes
from agentfootprint.core.operands import one_or_many
from agentfootprint.sources.files.blocks import data_spans, read_spans
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.files.tree import File, StrPath, Tree, Unreadable, folders
from agentfootprint.sources.servers.absent import NoSuchDatabaseError
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.servers.server import Server, TableState, UnreadableTableError

_log = logging.getLogger(__name__)


class Baseline(Struct, frozen=True):
    """What some files and databases held at one moment.

    Pass it to `scan` to measure only what is new or changed since.
    """

    _files: dict[str, tuple[int, str]]
    _databases: dict[str, dict[str, TableState]] = {}

    def tables_of(self, server: Server) -> dict[str, TableState] | None:
        """The states of a database's tables, or None if it is no part of this baseline."""
        return self._databases.get(server.name)

    def size_of(self, file: File) -> int:
        """The size that `file` had, or 0 if it is new."""
        return self._files.get(file.address, (0, ""))[0]

    def holds(self, file: File) -> bool:
        """Whether `file` still has the content that it had."""
        size, digest = self._files.get(file.address, (-1, ""))
        return size == file.size and digest == _digest(file)


def take_baseline(
    paths: StrPath | Iterable[StrPath], *, executor: Executor | None = None
) -> Baseline:
    """Note the size and hash of every file under `paths`: one file or folder, or several.

    A database's URL among them has the state of each of its tables noted.

    The files are read in another process unless `executor` says otherwise, because closing a
    file would drop this process's SQLite locks on it.
    """
    local_paths: list[StrPath] = []
    servers: list[Server] = []
    for path in one_or_many(paths):
        if server := server_at(path):
            servers.append(server)
        else:
            local_paths.append(path)
    trees = folders(local_paths)
    databases = {server.name: _table_states(server) for server in servers}
    with nullcontext(executor) if executor else local_processes(1) as reader:
        return Baseline(reader.submit(_hash_trees, trees).result(), databases)


def _table_states(server: Server) -> dict[str, TableState]:
    try:
        with server.connect() as view:
            return {table.name: view.state_of(table) for table in view.list_tables()}
    except UnreadableTableError as error:
        raise FootprintError(f"Cannot take a baseline of {server.name}. {error}") from None
    except NoSuchDatabaseError:
        _log.warning("%s does not exist yet, so all that it comes to hold is new.", server.name)
        return {}


def _hash_trees(trees: list[Tree]) -> dict[str, tuple[int, str]]:
    files = {}
    for tree in trees:
        for file in tree.files():
            if isinstance(file, Unreadable):
                if file.cause == os.strerror(errno.ENOENT):
                    continue  # It went while its folder was being listed.
                raise FootprintError(f"Cannot take a baseline of {file.name}: {file.cause}.")
            try:
                files[file.address] = (file.size, _digest(file))
            except FileNotFoundError:
                continue  # Gone already, so not part of the baseline.
            except OSError as error:
                message = f"Cannot take a baseline of {file.name}: {error.strerror}."
                raise FootprintError(message) from None
    return files


def _digest(file: File) -> str:
    """A hash of the file's content or, for a credential file that is never opened, its time."""
    if is_credential_file(file.name):
        return str(file.modified)
    digest = xxh3_128()
    with file.tree.open(file) as stream:
        for block in read_spans(stream, data_spans(file)):
            digest.update(block)
    return digest.hexdigest()
