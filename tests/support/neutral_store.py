"""A real agent's store, with the agent's own prose and this machine's names taken out.

Every replacement has the length of what it replaces, so byte offsets hold. It depends only on the
line that it is in, however that is escaped, so a store and its requests still agree.
"""

import re
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

# JSON leaves these characters alone at any depth, so a run of them is the same in every copy.
_ESCAPE_OR_RUN = re.compile(
    r"\\+(?:u[0-9a-fA-F]{4}|.)|([\w ,.;:'()!?`*/#-]+)", re.ASCII | re.DOTALL
)
_PLAIN_WORD = re.compile(r"[(`'*]*[A-Za-z][A-Za-z'-]*[,.;:'()!?`*]*")
_FEWEST_WORDS_IN_PROSE = 4
_WORDS_IN_PHRASE = 3
_SQLITE_HEADER = b"SQLite format 3\0"


class Neutraliser:
    """Turns prose into rows of x, except for `kept` texts. Ids, paths, keys and tags stay."""

    def __init__(self, kept: Iterable[str], names: Mapping[str, str]) -> None:
        assert all(len(name) == len(neutral) for name, neutral in names.items())
        self._names = names
        runs = (run.split(" ") for text in kept for run in _ESCAPE_OR_RUN.findall(text))
        self._kept_phrases = {phrase for words in runs for _, phrase in _phrases(words)}

    def text(self, text: str) -> str:
        for name, neutral in self._names.items():
            text = text.replace(name, neutral)
        return _ESCAPE_OR_RUN.sub(lambda found: self._run(found[1]) if found[1] else found[0], text)

    def value(self, value: object) -> object:
        """A database's cell or a file's bytes. What is not text stays as it is."""
        if isinstance(value, bytes):
            with suppress(UnicodeDecodeError):
                return self.text(value.decode()).encode()
        return self.text(value) if isinstance(value, str) else value

    def folder(self, folder: Path) -> None:
        """Change every file in place. A database loses its sidecars and its free pages."""
        for path in sorted(folder.rglob("*")):  # A database comes before its sidecars.
            if path.is_file():
                content = path.read_bytes()
                if content.startswith(_SQLITE_HEADER):
                    self._database(path)
                elif (neutral := self.value(content)) != content:
                    path.write_bytes(neutral)

    def _run(self, run: str) -> str:
        words = run.split(" ")
        plain = {at for at, word in enumerate(words) if _PLAIN_WORD.fullmatch(word)}
        if len(plain) < _FEWEST_WORDS_IN_PROSE:
            return run
        for start, phrase in _phrases(words):
            if phrase in self._kept_phrases:
                plain -= set(range(start, start + _WORDS_IN_PHRASE))
        return " ".join("x" * len(word) if at in plain else word for at, word in enumerate(words))

    def _database(self, path: Path) -> None:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.create_function("neutral", 1, self.value)
            schema = database.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
            triggers = {name: sql for kind, name, sql in schema if kind == "trigger"}
            for name in triggers:  # They would take our changes for the agent's.
                database.execute(f'DROP TRIGGER "{name}"')
            for table in (name for kind, name, _ in schema if kind == "table"):
                listing = database.execute("SELECT name FROM pragma_table_info(?)", (table,))
                for column in [f'"{name}"' for (name,) in listing]:
                    database.execute(
                        f'UPDATE "{table}" SET {column} = neutral({column})'
                        f" WHERE neutral({column}) IS NOT {column}"
                    )
            for sql in triggers.values():
                database.execute(sql)
            database.execute("VACUUM")


def _phrases(words: list[str]) -> Iterable[tuple[int, tuple[str, ...]]]:
    """Each few words in a row, without their punctuation, and where they start."""
    bare = [word.strip(",.;:!?") for word in words]
    starts = range(len(words) - _WORDS_IN_PHRASE + 1)
    return ((start, tuple(bare[start : start + _WORDS_IN_PHRASE])) for start in starts)
