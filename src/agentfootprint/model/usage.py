"""Token counts: one call's, and the totals of many."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

_BYTES_PER_TOKEN = 4


class Tokens(NamedTuple):
    """One call's counts, or a sum of them. A part that the provider does not name is 0."""

    input: int
    output: int
    cached_input: int = 0
    """The part of `input` that was read from the provider's cache."""
    cache_write: int = 0
    """The part of `input` that was written to it."""
    reasoning: int = 0
    """The part of `output` that the model spent on thinking."""


def estimate_tokens(value: object) -> int:
    """The count that the scripted model gives for `value`, by its length as JSON."""
    return len(msgspec.json.encode(value)) // _BYTES_PER_TOKEN


@dataclass
class Usage:
    """Totals over the calls that the provider charged for."""

    tokens: Tokens | None = None
    """None unless each call gave its count: part is not a total."""
    unknown_calls: int = 0

    def add(self, tokens: Tokens | None) -> None:
        """Count one more call. `tokens` is None if the provider gave no count."""
        if tokens is None:
            self.unknown_calls += 1
        if tokens is None or self.unknown_calls:
            self.tokens = None
        else:
            so_far = self.tokens or Tokens(0, 0)
            self.tokens = Tokens(*map(operator.add, so_far, tokens))

    def fields(self) -> dict[str, int | None]:
        """The totals under their names in a result, such as `input_tokens`."""
        return {f"{name}_tokens": getattr(self.tokens, name, None) for name in Tokens._fields}
