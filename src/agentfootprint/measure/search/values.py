"""Searching values through all their layers, with the decoders that a scan uses."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

from agentfootprint.measure.credentials.patterns import SIGNATURE_NAMES
from agentfootprint.measure.search.hits import NO_HITS, Hits, either, hits_of, together
from agentfootprint.measure.search.patterns import Pattern
from agentfootprint.sources.decode.allowance import VALUE_WORK, Allowance, PastLimitError
from agentfootprint.sources.decode.peel import Peeled, is_plainly_text
from agentfootprint.sources.decode.streams import StreamReader
from agentfootprint.sources.records import INVALID_JSON, Batch, Gap, Reason

_MEMO_BYTES, _MEMO_ENTRY, _LARGEST_REMEMBERED = 16 << 20, 128, 1 << 18


class ValueSearch:
    """Searches the values of one input. A value that repeats is decoded only once."""

    def __init__(self, pattern: Pattern, allowance: Allowance, *, with_excerpts: bool) -> None:
        self.pattern, self.allowance, self._with_excerpts = pattern, allowance, with_excerpts
        self.is_index = False
        """Whether the input is known to hold packed numbers, which hide no text."""
        self.gaps: list[tuple[Reason, str]] = []
        """What could not be searched. The caller takes them away, and knows their place."""
        self._memo: dict[type, dict[Any, Hits]] = {str: {}, bytes: {}}
        self._remembered = 0

    def note(self, gap: Gap) -> None:
        if gap.detail != INVALID_JSON:  # Such a line is searched as text.
            self.gaps.append((gap.reason, gap.detail))

    def in_bytes(self, data: bytes) -> Hits:
        """The hits in bytes as they stand."""
        try:
            found = self.pattern.occurrences(data)
        except PastLimitError as error:
            self.note(error.gap(len(data)))
            return NO_HITS
        return hits_of(data, found, with_excerpts=self._with_excerpts) if found else NO_HITS

    def across(self, before: bytes, after: bytes) -> Hits:
        """The hits that a cut divides, and that neither side has alone."""
        if not (before and after):
            return NO_HITS
        before, after = before[-self.pattern.reach :], after[: self.pattern.reach]
        whole = self.in_bytes(before + after)
        if not whole.total:
            return NO_HITS
        divided = whole.total - self.in_bytes(before).total - self.in_bytes(after).total
        return whole._replace(total=divided) if divided > 0 else NO_HITS

    def in_records(self, batch: Batch, records: list[Any], stored: bytes, depth: int = 0) -> Hits:
        """The hits in some of a batch's records. `stored` is their text, if they are JSON."""
        if batch.form == "row":  # The names of columns are not stored in rows.
            return self.in_values([cell for row in records for cell in row.values()], depth)
        decoded = self.in_values(records, depth)
        return either(decoded, self.in_bytes(stored)) if batch.form == "json" else decoded

    def in_values(self, values: Iterable[Any], depth: int = 0) -> Hits:
        """The hits in parsed values: in their keys, strings, blobs and whole numbers."""
        strings, blobs, signatures = self._scalars(values)
        plain, found = [], []
        for string in strings:
            if is_plainly_text(string):
                plain.append(string)
            else:
                gaps_before = len(self.gaps)
                found.append(self._in_scalar(string, depth))
                if len(self.gaps) > gaps_before and string in signatures:
                    # Every thinking model's log has these, and only the provider can read them.
                    del self.gaps[gaps_before:]
        if blobs:
            known = self._memo[bytes].get
            found += [known(blob) or self._in_scalar(blob, depth) for blob in blobs]
        if plain:
            found.append(self._in_plain_strings(plain))
        return together(found)

    def _scalars(self, values: Iterable[Any]) -> tuple[list[str], list[bytes], set[str]]:
        """The strings, the blobs, and those of the strings that are a provider's signatures."""
        signatures: set[str] = set()
        strings: list[str] = []
        blobs: list[bytes] = []
        with_numbers = self.pattern.may_be_a_number
        pending = list(values)
        for value in pending:  # It grows as it is read.
            kind = type(value)
            if kind is str:
                strings.append(value)
            elif kind is dict:
                pending += value
                pending += value.values()
                if not SIGNATURE_NAMES.isdisjoint(value):
                    named = map(value.get, SIGNATURE_NAMES)
                    signatures.update(each for each in named if type(each) is str)
            elif kind is bytes:
                blobs.append(value)
            elif kind is list or kind is tuple:
                pending += value
            elif kind is int and with_numbers:
                strings.append(str(value))
        self.allowance.spend(VALUE_WORK * len(pending))
        return strings, blobs, signatures

    def _in_plain_strings(self, strings: list[str]) -> Hits:
        """Keys, ids and labels. There are many, few are distinct, and most often none matches."""
        distinct = {string.encode("utf-8", "surrogatepass"): string for string in set(strings)}
        searched = ((text, self.in_bytes(text)) for text in self.pattern.candidates([*distinct]))
        found = {distinct[text]: hits for text, hits in searched if hits.total}
        return together(map(found.get, strings, repeat(NO_HITS))) if found else NO_HITS

    def _in_scalar(self, value: str | bytes, depth: int) -> Hits:
        memo = self._memo[type(value)]
        can_remember = len(value) <= _LARGEST_REMEMBERED
        if can_remember and (hits := memo.get(value)):
            return hits
        gaps_before = len(self.gaps)
        try:
            if depth > self.allowance.limits.nesting:
                raise RecursionError
            with self.allowance.holding(len(value)):
                hits = self._peel(value, depth)
        except (PastLimitError, RecursionError) as error:
            self.note(self.allowance.refusal(error, len(value)))
            return NO_HITS
        if can_remember and len(self.gaps) == gaps_before:  # A gap is told wherever it is met.
            self._remembered += len(value) + _MEMO_ENTRY
            if self._remembered > _MEMO_BYTES:
                self._remembered = 0
                for each in self._memo.values():
                    each.clear()
            memo[value] = hits
        return hits

    def _peel(self, value: str | bytes, depth: int) -> Hits:
        peeled = Peeled(self.allowance)
        if isinstance(value, str):
            value = value.encode("utf-8", "surrogatepass")
            peeled.add_texts([value])
        else:
            peeled.add_blobs([value])
        for gap in peeled.gaps:
            self.note(gap)
        leaves = peeled.leaves
        if leaves["opaque"] and not self.is_index:
            self.gaps.append(("unknown", "encrypted, or in an unrecognised format"))
        elif leaves["media"] and value.startswith(b"%PDF"):
            self.gaps.append(("unknown", "a PDF, whose text may be compressed"))
        if peeled.containers:
            return self._in_container(value, depth + 1)
        if not peeled.inner:
            return self.in_bytes(value)
        inner = self.in_values(peeled.inner, depth + 1)
        if peeled.was_binary:
            return inner
        return either(together([inner, *map(self.in_bytes, leaves["text"])]), self.in_bytes(value))

    def _in_container(self, blob: bytes, depth: int) -> Hits:
        hits, seams = NO_HITS, Seams(self)
        for batch in StreamReader(self.allowance).read([blob], len(blob)):
            if isinstance(batch, Gap):
                self.note(batch)
            else:
                stored = stored_text(batch)
                within = self.in_records(batch, batch.values, stored, depth)
                hits = together([hits, seams.before(batch.member, stored), within])
        return hits


def stored_text(batch: Batch) -> bytes:
    """The stretch of a stream that a batch was read from. Rows have none."""
    return b"" if batch.form == "row" else b"\n".join(batch.cells_or_lines)


class Seams:
    """Finds what lies between the batches of a stream: text that a cut divides, and names."""

    def __init__(self, search: ValueSearch) -> None:
        self._search = search
        self._member, self._tail = "", b""

    def before(self, member: str, stored: bytes) -> Hits:
        """The hits between the last batch and this one, which may begin a member of an archive."""
        if member == self._member:
            hits = self._search.across(self._tail, stored)
        else:
            hits = self._search.in_bytes(member.encode())
        self._member, self._tail = member, stored[-self._search.pattern.reach :]
        return hits
