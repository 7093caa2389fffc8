"""A budget, and judging a footprint against it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from agentfootprint.core.errors import UsageError
from agentfootprint.core.units import parse_bytes
from agentfootprint.measure.budgets import readings
from agentfootprint.measure.budgets.readings import UNUSUAL_GROWTH, Reading, TrendReader
from agentfootprint.measure.budgets.verdicts import Judgement, Verdict
from agentfootprint.measure.credentials.masked_names import mask_names
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.metrics.table import Unit, metrics_by_rule

_PERCENTAGE = re.compile(r"\s*(\d{1,9}(?:\.\d+)?)\s*%\s*")
_FRACTION = re.compile(r"\s*\d*\.\d*[1-9]\d*\s*")


class Budget(Struct, frozen=True, kw_only=True):
    """Limits on a footprint. A size is a number of bytes or text such as "5 MB", and
    `max_increase` may also be a share of the baseline, such as "10%". `limits` sets the rules that
    have no argument of their own, as in {"max-files": 100}."""

    max_bytes: int | str | None = None
    max_residue: int | str | None = None
    max_duplication: float | None = None
    max_growth: float | None = None
    min_reconstructability: int | None = None
    no_credentials: bool = False
    max_increase: int | str | None = None
    limits: dict[str, int | float | str] | None = None

    def __post_init__(self) -> None:
        for ratio in (self.max_duplication, self.max_growth):
            if ratio is not None and not (isinstance(ratio, int | float) and 0 <= ratio < math.inf):
                raise UsageError(f"{ratio!r} is not a finite number of 0 or more.")
        if self.min_reconstructability not in (None, 0, 1, 2, 3):
            raise UsageError(f"{self.min_reconstructability!r} is not a score from 0 to 3.")
        rule_limits(self)  # Parses the sizes.

    def check(self, footprint: Footprint, *, baseline: Footprint | None = None) -> Judgement:
        """A verdict for each limit. `baseline` is the earlier footprint, for `max_increase`.

        An unavailable metric, an incomplete scan and a scan that found nothing never pass.
        """
        require_rules(self, has_baseline=baseline is not None)
        earlier = [] if baseline is None else [baseline]
        return judge(self, ", ".join(footprint.sources), footprint, earlier, why_empty(footprint))


def rule_limits(budget: Budget, baseline_bytes: int = 0) -> dict[str, int | float]:
    """The limit of each rule that is set, as a number. A percentage is of `baseline_bytes`."""
    increase = budget.max_increase
    if share := _PERCENTAGE.fullmatch(str(increase)):
        increase = int(baseline_bytes * float(share[1]) / 100)
    numbers = {
        "max-bytes": _parse_size(budget.max_bytes),
        "max-residue": _parse_size(budget.max_residue),
        "max-duplication": budget.max_duplication,
        "max-growth": budget.max_growth,
        "min-reconstructability": budget.min_reconstructability,
        "no-credentials": 0 if budget.no_credentials else None,
        "max-increase": _parse_size(increase),
    }
    for rule, limit in (budget.limits or {}).items():
        numbers[rule] = _parse_limit(rule, limit)
    return {rule: limit for rule, limit in numbers.items() if limit is not None}


def _rules_with_arguments() -> list[str]:
    """The rules that have an argument of their own in a `Budget`."""
    return [name.replace("_", "-") for name in Budget.__struct_fields__ if name != "limits"]


def _parse_limit(rule: str, limit: int | float | str) -> int | float | None:
    """One entry of `Budget.limits` as a number, read in the unit of the rule's metric."""
    metrics = metrics_by_rule()
    if rule in _rules_with_arguments():
        raise UsageError(f"{rule} has a setting of its own, so it does not go in limits.")
    if rule not in metrics:
        choices = ", ".join(name for name in metrics if name not in _rules_with_arguments())
        raise UsageError(f"{rule!r} is not a rule. Choose from: {choices}.")
    if metrics[rule].unit is Unit.BYTES:
        return _parse_size(str(limit))
    with suppress(ValueError):
        if 0 <= (number := float(limit)) < math.inf:
            return int(number) if number.is_integer() else number
    raise UsageError(f"{limit!r} is not a finite number of 0 or more.")


def _parse_size(limit: int | str | None) -> int | None:
    if _FRACTION.fullmatch(str(limit)):  # Meant as a share, or as megabytes; never as bytes.
        raise UsageError(f"{limit} needs a unit, as in 1.5MB, or 10% for an increase.")
    return None if limit is None else parse_bytes(limit)


def require_rules(budget: Budget, *, has_baseline: bool, has_trend: bool = False) -> None:
    """Refuse a budget that sets no rule, or has only one of a baseline and max-increase."""
    if has_baseline != (budget.max_increase is not None):
        raise UsageError("A baseline and max-increase go together: give both or neither.")
    if not (has_trend or rule_limits(budget)):
        raise UsageError(f"No rule was given. Set one of: {', '.join(_rules_with_arguments())}.")


def why_empty(footprint: Footprint) -> str | None:
    """The problem to report if a scan found nothing, or None if it found something.

    Finding nothing more often means a wrong path than a frugal agent.
    """
    return None if footprint.bytes.total else "no stored bytes were found"


def judge(
    budget: Budget,
    subject: str,
    footprint: Footprint | None,
    earlier: Sequence[Footprint] = (),
    problem: str | None = None,
    read_trend: TrendReader | None = None,
) -> Judgement:
    """A verdict on `footprint` for each rule of the budget. `earlier` is the baseline.

    No rule passes if there is a `problem`. One must be given where `footprint` is None.
    """
    rules = rule_limits(budget, readings.mean_bytes(earlier) if earlier else 0)
    if footprint is None:
        return judge_readings(subject, rules, dict.fromkeys(rules, Reading()), problem)
    if not footprint.complete:
        problem = problem or f"the scan is incomplete. {' '.join(footprint.warnings[:1])}"
    reading_by_rule = {
        rule: readings.read_rule(rule, footprint) for rule in rules if rule != "max-increase"
    }
    if "max-increase" in rules:
        reading_by_rule["max-increase"] = readings.read_increase(footprint, earlier)
    if read_trend:
        rules[UNUSUAL_GROWTH], reading_by_rule[UNUSUAL_GROWTH] = 0, read_trend(footprint)
    return judge_readings(subject, rules, reading_by_rule, problem)


def judge_readings(
    subject: str,
    rules: Mapping[str, int | float],
    reading_by_rule: Mapping[str, Reading],
    problem: str | None = None,
) -> Judgement:
    """A verdict for each reading, against the limit of its rule."""
    verdicts = list(_verdicts(rules, reading_by_rule, problem))
    return mask_names(Judgement(subject, all(verdict.passed for verdict in verdicts), verdicts))


def _verdicts(
    rules: Mapping[str, int | float], reading_by_rule: Mapping[str, Reading], problem: str | None
) -> Iterator[Verdict]:
    for rule, reading in reading_by_rule.items():
        value, limit = reading.value, rules[rule]
        if value is None:
            within = False
        elif rule.startswith("min"):
            within = value >= limit
        else:
            within = value <= limit
        unavailable = problem or reading.unavailable
        yield Verdict(
            rule=rule,
            passed=within and not unavailable,
            value=value,
            limit=limit,
            unavailable=unavailable,
            note=reading.note,
            contributors=reading.contributors,
        )
