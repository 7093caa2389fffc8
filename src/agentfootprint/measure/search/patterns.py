"""What a search looks for: literal texts, a regular expression, or credentials."""

import json
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import regex
from ahocorasick_rs import BytesAhoCorasick, MatchKind
from msgspec import Struct

from agentfootprint.core.errors import UsageError
from agentfootprint.measure.credentials.patterns import find_bare_credentials, find_credentials
from agentfootprint.sources.decode.allowance import PastLimitError
from agentfootprint.sources.decode.binary import is_text

Occurrence = tuple[str, int, int]
"""The kind of credential or the text that was asked for, if either, and its start and end."""

_ESCAPE_DEPTHS = 3
_USUAL_REACH = 4096
# A regular expression has this much time to start with, and earns more by what it is given.
_FIRST_SECONDS, _SECONDS_A_BYTE, _SECONDS_A_VALUE = 2.0, 1e-6, 1e-4
_MOST_SAVED_SECONDS = 10.0
_LARGEST_UNROLLED = 100_000
_TOKEN = regex.compile(r"\{(\d{1,18})\d*(?:,\d*)?\}|\\.|\[\^?\]?(?:\\.|[^\]])*+\]|.", regex.DOTALL)
_OWN_FLAGS = regex.MULTILINE | regex.VERSION0


class Pattern(Protocol):
    """A query that is ready to be run on UTF-8 text, or on any other bytes."""

    reach: int
    """How far to look on each side of a cut, for an occurrence that the cut divides."""
    may_be_a_number: bool

    def occurrences(self, data: bytes) -> Sequence[Occurrence]:
        """Those that do not overlap. Raises PastLimitError if finding them takes too long."""

    def candidates(self, values: list[bytes]) -> Iterable[bytes]:
        """The values that are worth searching one by one."""


class Query(Struct, frozen=True, kw_only=True):
    """What was asked for, as it is sent to workers."""

    texts: tuple[str, ...] = ()
    regex: str | None = None
    credentials: bool = False
    ignore_case: bool = False
    show_content: bool = False

    def pattern(self) -> Pattern:
        """Raises a UsageError that says what is wrong, if the query makes no sense."""
        if bool(self.texts) + (self.regex is not None) + self.credentials != 1:
            raise UsageError("Say what to find, with one of --text, --regex and --credentials.")
        if self.credentials:
            if self.ignore_case:
                raise UsageError("--ignore-case goes with --text or --regex.")
            return _Credentials()
        if self.regex is not None:
            return _Regex(self.regex, ignore_case=self.ignore_case)
        if not all(self.texts):
            raise UsageError("The text to find is empty.")
        return _Texts(self.texts, ignore_case=self.ignore_case)


class _Credentials:
    reach, may_be_a_number = _USUAL_REACH, False

    def occurrences(self, data: bytes) -> Sequence[Occurrence]:
        is_plain = b"\0" not in data and is_text(data)
        return list(find_credentials(data) if is_plain else find_bare_credentials(data))

    def candidates(self, values: list[bytes]) -> Iterable[bytes]:
        return values if any(find_bare_credentials(b" ".join(values))) else ()


class _Texts:
    def __init__(self, texts: Sequence[str], *, ignore_case: bool) -> None:
        self.may_be_a_number = any(text.removeprefix("-").isdigit() for text in texts)
        self._ignore_case = ignore_case
        spellings = {
            spelling: text
            for text in texts
            # An escape such as \u00c9 has no other case, so each case is spelled.
            for case in (_cases(text) if ignore_case else [text])
            for spelling in _spellings(case)
        }
        spellings |= {text: text for text in texts}
        self._texts = list(spellings.values())
        self._by_folded = {spelling.casefold(): text for spelling, text in spellings.items()}
        needles = [_encoded(spelling) for spelling in spellings]
        self.reach = 2 * max(map(len, needles))  # Another case may take more bytes.
        self._needles = BytesAhoCorasick(
            [needle.lower() for needle in needles] if ignore_case else needles,
            MatchKind.LeftmostLongest,
        )
        self._any_case = None
        if ignore_case and not all(map(str.isascii, spellings)):
            flags = regex.IGNORECASE | regex.FULLCASE
            self._any_case = regex.compile(r"\L<texts>", flags, texts=list(spellings))

    def occurrences(self, data: bytes) -> Sequence[Occurrence]:
        if self._any_case and not data.isascii():
            text = data.decode(errors="surrogateescape")
            labelled = (
                (self._by_folded.get(found[0].casefold(), ""), found.start(), found.end())
                for found in self._any_case.finditer(text)
            )
            return _in_bytes(text, labelled)
        spans = self._needles.find_matches_as_indexes(data.lower() if self._ignore_case else data)
        return [(self._texts[at], start, end) for at, start, end in spans] if spans else ()

    def candidates(self, values: list[bytes]) -> Iterable[bytes]:
        return values if self.occurrences(b"\xff".join(values)) else ()


class _Regex:
    """However it backtracks, it takes no more time than is in step with the bytes searched."""

    reach, may_be_a_number = _USUAL_REACH, True

    def __init__(self, source: str, *, ignore_case: bool) -> None:
        if not source:
            raise UsageError("The regular expression is empty.")
        if _unrolled_size(source) > _LARGEST_UNROLLED:
            raise UsageError(
                f"The regular expression demands over {_LARGEST_UNROLLED:,} repetitions."
            )
        try:
            self._compiled = regex.compile(source, _OWN_FLAGS | regex.IGNORECASE * ignore_case)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise UsageError(f"The regular expression is not valid: {error}.") from None
        if self._compiled.fullmatch(""):
            raise UsageError("The regular expression matches empty text, which is everywhere.")
        self._seconds_left = _FIRST_SECONDS

    def occurrences(self, data: bytes) -> Sequence[Occurrence]:
        text = data.decode(errors="surrogateescape")
        saved = min(max(self._seconds_left, 0), _MOST_SAVED_SECONDS)
        seconds = saved + _SECONDS_A_VALUE + _SECONDS_A_BYTE * len(data)
        started = time.perf_counter()
        try:
            spans = [found.span() for found in self._compiled.finditer(text, timeout=seconds)]
        except (TimeoutError, MemoryError):
            raise PastLimitError("the regular expression takes too long on a value") from None
        finally:
            self._seconds_left = seconds - (time.perf_counter() - started)
        return (
            _in_bytes(text, (("", start, end) for start, end in spans if start < end))
            if spans
            else ()
        )

    def candidates(self, values: list[bytes]) -> Iterable[bytes]:
        return values  # Joining them would change what anchors and lookarounds see.


def _unrolled_size(source: str) -> int:
    """About how many steps a regular expression compiles to. `x{1000}` is a thousand of x."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(source):
        if token[1]:
            copies = max(int(token[1]), 1)
            groups[-1] += last * (copies - 1)
            last *= copies
        elif token[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


def _in_bytes(text: str, spans: Iterable[Occurrence]) -> list[Occurrence]:
    """Spans of characters, in order, as spans of the bytes that `text` was decoded from."""
    found = []
    done = offset = 0
    for label, start, end in spans:
        first = offset + len(_encoded(text[done:start]))
        done, offset = end, first + len(_encoded(text[start:end]))
        found.append((label, first, offset))
    return found


def _encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


def _cases(text: str) -> set[str]:
    return {text, text.lower(), text.upper(), text.title()}


def _spellings(text: str) -> Iterator[str]:
    """How `text` may stand in bytes that cannot be decoded, such as a torn line or a free page.

    Accents may also be composed or not, and lines may end in either way.
    """
    forms = {text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
    forms |= {form.replace("\r\n", "\n").replace("\n", "\r\n") for form in forms}
    yield from forms
    for _ in range(_ESCAPE_DEPTHS):
        forms = {
            json.dumps(form, ensure_ascii=only_ascii)[1:-1]
            for form in forms
            for only_ascii in (True, False)
        }
        yield from forms
