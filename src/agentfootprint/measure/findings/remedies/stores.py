"""The files and servers that remedies are for, and their names as a shell takes them."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.core.server_products import POSTGRES, ServerProduct, product_of
from agentfootprint.core.shell_words import path_word, quoted
from agentfootprint.core.text import valid_text
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions.extent import whole_store
from agentfootprint.frameworks.sessions.files import file_rule
from agentfootprint.frameworks.sessions.rows import rules_for
from agentfootprint.frameworks.slim_rules import DeleteLeftovers, FileRule, RowRule, Rule
from agentfootprint.measure.findings.evidence import Evidence
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES, Folder


class Stores:
    """What a scan knows of each file and server, by its name in the results."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._pages = evidence.tally.pages
        self._servers = {server.name for server in evidence.tally.databases}
        self._files = {whole.name: whole for whole in with_sidecars(evidence.files)}
        self._owners = {
            sidecar.name: name for name, whole in self._files.items() for sidecar in whole.sidecars
        }
        self._targets: set[Path] = set()
        self._tool_folders: dict[Path, Path | None] = {}

    def owner(self, name: str) -> str:
        """The database to which a log or journal belongs. Any other file is its own owner."""
        return self._owners.get(name, name)

    def product(self, name: str) -> ServerProduct | None:
        """The kind of server that a store is on. A file has none."""
        return product_of(name) if name in self._servers else None

    def holder(self, name: str) -> str:
        """What holds a store: "file", "sqlite" or the key of a server's product."""
        if product := self.product(name):
            return product.key
        return "sqlite" if name in self._pages else "file"

    def size(self, name: str) -> int:
        """What a file takes with its sidecars, or a server's tables."""
        return self._pages[name].total if name in self._servers else self._files[name].size

    def marks(self, name: str, tool: str) -> set[str]:
        """The marks that a tool's profile gave to the records of this file."""
        return self._marks.get((name, tool), set())

    @cached_property
    def _marks(self) -> dict[tuple[str, str], set[str]]:
        marks = defaultdict(set)
        for name, tool, mark in self.evidence.tally.marks:
            marks[name, tool].add(mark)
        return marks

    def depends_on_implicit_rowids(self, name: str) -> bool:
        return name in self._pages and self._pages[name].depends_on_implicit_rowids

    def operand(self, name: str) -> str | None:
        """The store as a word in a command, unless no command can name it."""
        if name in self._servers:
            return quoted(name)
        path = self._path(name)
        return path_word(path) if path else None

    def new_target(self, name: str) -> str:
        """A name beside a local file that no file has, and that no other command was given."""
        path = self._path(name)
        assert path is not None
        prefixes = (f"new{number}-" if number > 1 else "new-" for number in count(1))
        targets = (path.with_name(prefix + path.name) for prefix in prefixes)
        target = next(each for each in targets if each not in self._targets and _is_unused(each))
        self._targets.add(target)
        return path_word(target)

    def holds_sessions(self, name: str, tool: str, place: str) -> bool:
        """Whether a profile describes sessions in a file, and in `place` if that is its table."""
        if not tool or not (rules := profiles()[tool].sessions) or rules.listed_only:
            return False
        if (product := self.product(name)) and not product.can_be_pruned:
            return False
        path = (self._path(name) or Path(name)).absolute()
        if name in self._pages:
            database = name if name in self._servers else path
            described = {rule.table for rule in rules_for(rules, database)}
            present = self._pages[name].tables
            tables = [place] if place in present else present
            return any(table.rpartition(".")[2] in described for table in tables)
        return bool(file_rule(rules, path)) or any(path.match(each.file) for each in rules.lines)

    def is_reached_by(self, rule: Rule, name: str, tool: str, place: str) -> bool:
        """Whether a rule of `slim` applies to a file, and to `place` if that is its table."""
        if isinstance(rule, DeleteLeftovers):
            return name in self._leftover_depths
        if self.product(name) not in (None, POSTGRES):
            return False
        if isinstance(rule, RowRule):
            tables = self._pages[name].tables if name in self._pages else ()
            looked_at = [place] if place in tables else tables
            return any(table.rpartition(".")[2] == rule.table for table in looked_at)
        path, sessions = (self._path(name) or Path(name)).absolute(), profiles()[tool].sessions
        if sessions and sessions.root and (root := self._tool_folder_of(path)):
            path = Path("/", sessions.root.name, path.relative_to(root))
        return isinstance(rule, FileRule) and bool(rule.path.search(path.as_posix()))

    @cached_property
    def _leftover_depths(self) -> dict[str, int]:
        """For each leftover file, how many folders lie between it and its store."""
        return {
            store + path: path.count("/")
            for (_, store), leftovers in self.evidence.tally.leftovers.items()
            for leftover in leftovers
            for path in leftover.paths
        }

    def sessions_operand(self, name: str) -> str:
        """The store that holds a file's sessions, as a word in a command."""
        path = self._store_of_sessions(name)
        return path_word(_from_here(path)) if path else quoted(name)

    def archive_operand(self, name: str) -> str:
        """An archive for a file's sessions. It is the same on every scan, and outside the store."""
        store = self._store_of_sessions(name)
        stem = store.with_name(store.name or "root") if store else Path("sessions").absolute()
        places = (Path(f"{stem}-archive{number if number > 1 else ''}") for number in count(1))
        return path_word(_from_here(next(filter(_can_be_archive, places))))

    def _store_of_sessions(self, name: str) -> Path | None:
        if (path := self._path(name)) is None:
            return None
        path, tree = path.absolute(), self._files[name].file.tree
        if name in self._leftover_depths:
            return path.parents[self._leftover_depths[name]]
        if tool_folder := self._tool_folder_of(path):
            return tool_folder
        return tree.root if isinstance(tree, Folder) and name not in self._pages else path

    def _tool_folder_of(self, path: Path) -> Path | None:
        if path.parent not in self._tool_folders:
            self._tool_folders[path.parent] = _tool_folder(path)
        return self._tool_folders[path.parent]

    def has_path(self, name: str) -> bool:
        return self._path(name) is not None

    def _path(self, name: str) -> Path | None:
        """None for what is in a bucket or an archive, or has a name that cannot be printed."""
        whole = self._files.get(name)
        path = whole.file.tree.local_path(whole.file) if whole else None
        path = path and _from_here(path)
        return path if path and valid_text(path) == str(path) and str(path).isprintable() else None


def _tool_folder(path: Path) -> Path | None:
    """The folder of the coding agent's store that `path` lies in, if it lies in one."""
    with suppress(UsageError):  # `prune` explains a store that is joined by links.
        if (folder := whole_store(path)[0]) != path:
            return folder
    return None


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _can_be_archive(path: Path) -> bool:
    return not os.path.lexists(path) or (path / "snapshots").is_dir()


def _is_unused(database: Path) -> bool:
    """SQLite would take over a file that has the name of a sidecar, so those count too."""
    return not any(os.path.lexists(f"{database}{end}") for end in ("", *SIDECAR_SUFFIXES))
