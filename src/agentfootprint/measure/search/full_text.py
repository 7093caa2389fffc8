"""Finding the words that a full-text index holds, and that its rows no longer do."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing

import apsw
from msgspec.structs import replace

from agentfootprint.measure.search.hits import Hits, hits_of, together
from agentfootprint.measure.search.patterns import Query
from agentfootprint.sources.sql import quoted
from agentfootprint.sources.sqlite.full_text import COPY_OF_TEXT
from agentfootprint.sources.sqlite.index_terms import IndexOptions, Position, Postings, read_terms

_Phrase = tuple[bytes, ...]
_Rows = dict[int, set[Position]]

_FTS3_TOKENIZERS = {"simple": ["ascii"], "porter": ["porter", "ascii"]}


def search_index(db: apsw.Connection, index: str, options: IndexOptions, query: Query) -> Hits:
    """The occurrences that only the index has. Those in live rows are counted with the rows.

    An index keeps words without their case or punctuation. A text is found there as a run of
    words, or within one word. A regular expression is tried on each word.
    """
    with closing(apsw.Connection(":memory:")) as scratch:
        words_of = _tokenizer(scratch, options)
        phrases: dict[_Phrase, set[str]] = defaultdict(set)
        for text in query.texts:
            if words := words_of(text):
                phrases[words].add(text)
        wanted = {word for phrase in phrases for word in phrase}
        pattern = replace(query, ignore_case=True).pattern()
        postings: dict[bytes, list[Callable[[], Postings]]] = defaultdict(list)
        for term, decode in read_terms(db, index, options):
            if within := pattern.occurrences(term):
                phrases[term,].update(label for label, _, _ in within)
            if within or term in wanted:
                postings[term].append(decode)

        found = []
        for phrase in sorted(phrases):
            if not all(word in postings for word in phrase):
                continue
            rows = [_rows(postings[word]) for word in phrase]
            total = sum(
                count
                for row, count in _occurrences(rows, has_positions=options.has_positions)
                if not set(phrase) <= set(words_of(_text_of_row(db, index, options, row)))
            )
            shown = b" ".join(phrase)
            hits = hits_of(shown, [("", 0, len(shown))], with_excerpts=query.show_content)
            found.append(hits._replace(total=total, labels=frozenset(phrases[phrase])))
        return together(found)


def _tokenizer(scratch: apsw.Connection, options: IndexOptions) -> Callable[[str], _Phrase]:
    """SQLite's own tokenizer for the index. One that an application supplied raises an error."""
    default = "unicode61" if options.is_fts5 else "simple"
    words = shlex.split(options.value("tokenize") or default)
    if not options.is_fts5:
        settings = [part for word in words[1:] for part in word.split("=", 1)]
        words = _FTS3_TOKENIZERS.get(words[0].lower(), [words[0], *settings])
    tokenizer = scratch.fts5_tokenizer(words[0], words[1:])

    def words_of(text: str) -> _Phrase:
        tokens = tokenizer(
            text.encode(errors="replace"),
            apsw.FTS5_TOKENIZE_DOCUMENT,
            None,
            include_offsets=False,
            include_colocated=False,
        )
        return tuple(str(token).encode() for token in tokens)

    return words_of


def _rows(segments: list[Callable[[], Postings]]) -> _Rows:
    rows: _Rows = defaultdict(set)
    for decode in segments:
        for row, positions in decode():
            rows[row].update(positions)
    return rows


def _occurrences(words: list[_Rows], *, has_positions: bool) -> Iterator[tuple[int, int]]:
    """Each row in which the words follow one another, and how often."""
    for row in set(words[0]).intersection(*words[1:]):
        if not (has_positions and words[0][row]):
            yield row, 1
        elif count := sum(
            all((column, token + step) in word[row] for step, word in enumerate(words))
            for column, token in words[0][row]
        ):
            yield row, count


def _text_of_row(db: apsw.Connection, index: str, options: IndexOptions, row: int) -> str:
    """What the row holds now. It is empty if the row is gone, or if the index keeps no text."""
    table = options.value("content")
    if table == "":
        return ""
    key = quoted(options.value("content_rowid") or "rowid")
    query = f"SELECT * FROM {quoted(table or index + COPY_OF_TEXT)} AS t WHERE t.{key} = ?"
    try:
        cells = next(db.execute(query, (row,)), ())
    except apsw.SQLError:  # The table was dropped, or it is a view that cannot be run here.
        return ""
    return "\n".join(
        cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells
    )
