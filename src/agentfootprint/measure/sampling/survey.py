"""A survey of a SQLite file: how large its tables are, and a list of rows to draw from by bytes."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

import apsw
import numpy as np

from agentfootprint.measure.sampling.runs import GROUPS, DatabaseSizes, Floats, TableSize
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.records import Pages
from agentfootprint.sources.sql import quoted
from agentfootprint.sources.sqlite.btree import PageReader, Visit, walk
from agentfootprint.sources.sqlite.full_text import depends_on_implicit_rowids
from agentfootprint.sources.sqlite.in_tree import open_database
from agentfootprint.sources.sqlite.rows import SqliteTable, list_tables

_CELLS_PER_PAGE = 25
_INDEX_SHARE = 8  # An index's pages are much alike, so it gets this many times fewer.
_FEWEST_PAGES = 32
_TABLES_IN_FULL = 3
_ROWS_COMPARED = 32
_NOTICEABLE = 0.05
_STANDARD_ERRORS = 4
_LARGE_ROW = 1 << 16
_MOST_LARGE_ROWS = 200_000
_MOST_BYTES_SEARCHED = 2 << 30
_POINTER_BYTES = 5
_LOCKED_OFFSET = 1 << 30


class SurveyedRow(NamedTuple):
    """A row that a draw fell on."""

    table: SqliteTable
    address: int | bytes
    size: int


@contextmanager
def opened(unit: FileWithSidecars) -> Iterator[tuple[apsw.Connection, PageReader]]:
    """A connection, and the same database as pages."""
    sidecars = {file.name.removeprefix(unit.name): file for file in unit.sidecars}
    with ExitStack() as stack:
        # The streams outlive the connection, since closing one would drop its locks.
        database = stack.enter_context(unit.file.tree.open(unit.file))
        log_stream = None
        if log := sidecars.get("-wal"):
            with suppress(FileNotFoundError):  # Its writer may have closed since the listing.
                log_stream = stack.enter_context(log.tree.open(log))
        # Otherwise a snapshot would be a copy in memory, which is what a sample is to avoid.
        needs_lock = "-shm" in sidecars or ("-journal" in sidecars and sidecars["-journal"].size)
        db = stack.enter_context(open_database(unit, locked=bool(needs_lock)))
        yield db, PageReader(database, log_stream, db.pragma("page_size"))


def size_of_row(table: SqliteTable) -> str:
    """SQL for a row's size as a scan counts it. It reads no overflow page."""
    cell = "iif(typeof({0}) IN ('text', 'blob'), octet_length({0}), 4)"
    cells = [cell.format(quoted(column)) for column in table.columns]
    while len(cells) > 1:  # In pairs, since SQLite limits the depth of an expression.
        cells = [f"({' + '.join(cells[at : at + 2])})" for at in range(0, len(cells), 2)]
    return cells[0]


class _Tree:
    """What was seen of one table or index. Its figures are arrays, as `_without_each` gives."""

    def __init__(self, owner: str, is_index: bool, visits: list[Visit], page_size: int) -> None:
        self.owner, self.is_index = owner, is_index
        self.is_sampled = any(visit.weight > 1 for visit in visits)
        self.doubt = max((visit.weight - 1 for visit in visits), default=0) * page_size
        self.slack = sum(visit.weight * visit.page.unused for visit in visits)
        self.own_pages = sum(visit.weight for visit in visits) * page_size
        groups = [at % GROUPS if visit.weight > 1 else -1 for at, visit in enumerate(visits)]
        of_page = np.array(groups, np.float64)
        weights = np.array([visit.weight for visit in visits], np.float64)
        children = np.array([len(visit.page.children) for visit in visits], np.float64)
        self._leaf_growth = _growth(weights * (children == 0), of_page)
        growth = _growth(weights * (children > 0), of_page)
        pages = 1 + _without_each(weights * children, of_page, growth)
        self._page_doubt: Floats = pages / pages[GROUPS]
        """Where only some interior pages were read, even the number of leaves is an estimate."""
        self.addresses = [cell.address for visit in visits for cell in visit.page.cells]
        cells = [
            (cell.payload, cell.overflow, visit.weight, group)
            for visit, group in zip(visits, groups, strict=True)
            for cell in visit.page.cells
        ]
        self.sizes, self._overflow, self.weights, self._groups = (
            np.array(cells, np.float64).reshape(-1, 4).T
        )

    def know_large_rows(self, rows: list[Any], page_size: int) -> None:
        """Put the list of all large rows in place of those that the survey happened upon."""
        small = self.sizes < _LARGE_ROW
        rowids, sizes = [row[0] for row in rows], np.array([row[1] for row in rows], np.float64)
        self.addresses = [self.addresses[at] for at in np.flatnonzero(small)] + rowids
        overflow = sizes // (page_size - 4) * page_size
        self.sizes = np.concatenate([self.sizes[small], sizes])
        self._overflow = np.concatenate([self._overflow[small], overflow])
        self.weights = np.concatenate([self.weights[small], np.ones(len(rows))])
        self._groups = np.concatenate([self._groups[small], np.full(len(rows), -1.0)])

    def on_disk(self) -> Floats:
        return self._of_cells(self._overflow) + self.own_pages * self._page_doubt

    def row_bytes(self) -> Floats:
        return self._of_cells(self.sizes)

    def rows(self) -> Floats:
        return self._of_cells(np.ones(len(self.sizes)))

    def _of_cells(self, amounts: Floats) -> Floats:
        growth = self._leaf_growth * self._page_doubt
        return _without_each(amounts * self.weights, self._groups, growth)


def _growth(weights: Floats, groups: Floats) -> Floats:
    """How much more the other pages must stand for, when each group is left out."""
    kept = _without_each(weights * (groups >= 0), groups, np.ones(GROUPS + 1))
    growth: Floats = np.maximum(kept[GROUPS], 1) / np.maximum(kept, 1)
    return growth


def _without_each(amounts: Floats, groups: Floats, growth: Floats) -> Floats:
    """A sum without each group of pages in turn, and lastly with all. Group -1 always counts."""
    sums = np.bincount(groups.astype(np.intp) + 1, amounts, GROUPS + 1)
    certain, drawn = sums[0], sums[1:]
    without: Floats = (drawn.sum() - np.append(drawn, 0)) * growth + float(certain)
    return without


class Survey:
    """Reads about `pages` leaves of each large table, and none of the rows' overflow pages."""

    def __init__(
        self, db: apsw.Connection, reader: PageReader, pages: int, rng: random.Random
    ) -> None:
        self._db, self._page_size = db, reader.page_size
        self.tables = {table.name: table for table in list_tables(db)}
        self._total = db.pragma("page_count") * reader.page_size
        self._free = db.pragma("freelist_count") * reader.page_size
        query = "SELECT tbl_name, type = 'index', rootpage FROM sqlite_schema WHERE rootpage > 0"
        roots: list[Any] = [("sqlite_schema", False, 1), *db.execute(query)]
        branching = sum(
            not is_index and bool((page := reader.page(root)) and page.children)
            for _, is_index, root in roots
        )
        pages = pages * _TABLES_IN_FULL // max(branching, _TABLES_IN_FULL)
        self._trees = []
        for owner, is_index, root in roots:
            most = max(pages // _INDEX_SHARE if is_index else pages, _FEWEST_PAGES)
            visits = list(walk(reader, root, most, most * _CELLS_PER_PAGE, rng))
            self._trees.append(_Tree(owner, bool(is_index), visits, reader.page_size))
        self._of_table = {
            tree.owner: tree
            for tree in self._trees
            if not tree.is_index and tree.owner in self.tables
        }
        for name, tree in self._of_table.items():
            tree.sizes = np.maximum(tree.sizes - self._header_bytes(self.tables[name], tree), 1)

    def _header_bytes(self, table: SqliteTable, tree: _Tree) -> float:
        """How much longer a row's payload usually is than the size that a scan gives the row."""
        if table.rowid is None or not tree.addresses:
            return 0
        query = f"SELECT {size_of_row(table)} FROM {quoted(table.name)} WHERE {table.rowid} = ?"
        differences = [
            tree.sizes[at] - size
            for at in range(0, len(tree.addresses), len(tree.addresses) // _ROWS_COMPARED + 1)
            for (size,) in self._db.execute(query, (tree.addresses[at],))
        ]
        return float(np.median(differences)) if differences else 0

    def find_large_rows(self) -> None:
        """If a few rows seem to hold many of the bytes, list them all, by a pass over the leaves.

        A survey finds rows by their number and not by their size, so it may miss the one row that
        is most of the file. The file's own size shows when it has.
        """
        missing, error = self._missing()
        sampled = [
            (self.tables[name], tree)
            for name, tree in self._of_table.items()
            if tree.is_sampled and self.tables[name].rowid
        ]
        is_affordable = sum(tree.own_pages for _, tree in sampled) <= _MOST_BYTES_SEARCHED
        if is_affordable and max(abs(missing), 2 * error) > _NOTICEABLE * self._total:
            for table, tree in sampled:
                query = f"""SELECT {table.rowid}, {size_of_row(table)} FROM {quoted(table.name)}
                            NOT INDEXED WHERE {size_of_row(table)} >= {_LARGE_ROW}"""
                rows = list(islice(self._db.execute(query), _MOST_LARGE_ROWS))
                if len(rows) < _MOST_LARGE_ROWS:
                    tree.know_large_rows(rows, self._page_size)

    @property
    def unexplained_bytes(self) -> int:
        """The bytes in use that belong to no table, if they are too many to be chance."""
        missing, error = self._missing()
        is_chance = missing <= max(_STANDARD_ERRORS * error, _NOTICEABLE * self._total)
        return 0 if is_chance else round(missing)

    def _missing(self) -> tuple[float, float]:
        """How far the estimates fall short of the pages in use, and their standard error."""
        on_disk = np.sum([tree.on_disk() for tree in self._trees], axis=0)
        return float(self._in_trees() - on_disk[GROUPS]), _variance(on_disk) ** 0.5

    def _in_trees(self) -> int:
        pages = self._total // self._page_size
        others = int(self._total > _LOCKED_OFFSET)
        if self._db.pragma("auto_vacuum"):
            others += -(-(pages - 1) // (self._page_size // _POINTER_BYTES + 1))
        return int(self._total - self._free - others * self._page_size)

    def sizes(self) -> list[DatabaseSizes]:
        """The file's sizes without each group of pages in turn, and lastly with all.

        The tables must add up to the pages in use. The least certain give or take the difference.
        """
        surveyed = np.array([tree.on_disk() for tree in self._trees])
        # A sampled tree may hide some overflow pages, even if all that were seen are alike.
        doubts = np.array(
            [
                _variance(sizes) + tree.is_sampled * (sizes[GROUPS] / 1000) ** 2
                for tree, sizes in zip(self._trees, surveyed, strict=True)
            ]
        )
        fitted = surveyed
        if doubts.any() and not self.unexplained_bytes:
            missing = self._in_trees() - surveyed.sum(axis=0)
            fitted = np.maximum(surveyed + np.outer(doubts / doubts.sum(), missing), 0)
        scales = dict(zip(self._trees, fitted / np.maximum(surveyed, 1), strict=True))
        rows = {name: tree.rows() for name, tree in self._of_table.items()}
        held = {name: tree.row_bytes() * scales[tree] for name, tree in self._of_table.items()}
        return [
            DatabaseSizes(
                self._pages(fitted[:, group]),
                {name: TableSize(rows[name][group], held[name][group]) for name in rows},
                max(tree.doubt for tree in self._trees),
            )
            for group in range(GROUPS + 1)
        ]

    def _pages(self, on_disk: Floats) -> Pages:
        tables: Counter[str] = Counter()
        indexes: Counter[str] = Counter()
        for tree, size in zip(self._trees, on_disk.tolist(), strict=True):
            tables[tree.owner] += round(size)
            indexes[tree.owner] += round(size) * tree.is_index
        slack = round(sum(tree.slack for tree in self._trees))
        depends = depends_on_implicit_rowids(self._db)
        return Pages(dict(tables), self._free, self._total, dict(indexes), slack, depends)

    def row_bytes(self) -> dict[str, float]:
        """What each table's rows hold."""
        return {name: float(tree.row_bytes()[GROUPS]) for name, tree in self._of_table.items()}

    def rows_at(self, positions: list[float]) -> list[SurveyedRow]:
        """The row at each position from 0 to 1, were all rows laid end to end."""
        names, trees = list(self._of_table), list(self._of_table.values())
        ends = np.cumsum(np.concatenate([[], *(tree.sizes * tree.weights for tree in trees)]))
        starts = np.cumsum([0, *(len(tree.sizes) for tree in trees)])
        found = []
        for position in positions if len(ends) else ():
            at = min(int(np.searchsorted(ends, position * ends[-1], "right")), len(ends) - 1)
            which = int(np.searchsorted(starts, at, "right")) - 1
            tree, at = trees[which], at - int(starts[which])
            table = self.tables[names[which]]
            found.append(SurveyedRow(table, tree.addresses[at], round(tree.sizes[at])))
        return found


def _variance(without_each: Floats) -> float:
    return float((GROUPS - 1) * without_each[:GROUPS].var())
