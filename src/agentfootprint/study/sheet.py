"""Named cells from a CSV file, whatever a spreadsheet did to its layout."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.study.text_files import read_text

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50


def read_sheet(
    path: Path, required: Sequence[str], optional: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the cells, by column, of each row that has any."""
    text = read_text(path)
    delimiter, start, header = _find_header(path, text, required)
    known = (*required, *optional)
    for name in known:
        if header.count(_key(name)) > 1:
            raise UsageError(f"{path}, line {start}: more than one column is named {name}.")
    places = {name: header.index(_key(name)) for name in known if _key(name) in header}
    for line, cells in _records(path, text, delimiter, start, strict=True):
        if list(map(_key, cells)) == header:
            continue
        if surplus := next(filter(None, cells[len(header) :]), None):
            raise UsageError(
                f"{path}, line {line}: {surplus!r} lies beyond the last column. "
                f"Put quotes around any value that holds {delimiter!r}."
            )
        named = {name: cells[place] if place < len(cells) else "" for name, place in places.items()}
        if any(named.values()):
            yield line, named


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and keys of the first row that names every required column."""
    candidates = (
        (delimiter, line, list(map(_key, cells)))
        for delimiter in _DELIMITERS
        for line, cells in islice(_records(path, text, delimiter, 1, strict=False), _HEADER_WITHIN)
    )
    fewest, nearest = list(required), None
    for delimiter, line, keys in candidates:
        missing = [name for name in required if _key(name) not in keys]
        if not missing:
            return delimiter, line, keys
        if len(missing) < len(fewest):
            fewest, nearest = missing, line
    if nearest:
        raise UsageError(f"{path}, line {nearest}: the header lacks {', '.join(fewest)}.")
    raise UsageError(
        f"{path} has no header in its first {_HEADER_WITHIN} rows. It needs the columns "
        f"{', '.join(required)}, separated by commas, semicolons or tabs."
    )


def _records(
    path: Path, text: str, delimiter: str, start: int, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    """`strict` stops a stray quote from swallowing the rows below it."""
    lines = islice(io.StringIO(text, newline=""), start - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = start
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + start
    except csv.Error as error:
        if strict:
            raise UsageError(f"{path}, line {line}: {error}. Look for a stray quote.") from None


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
