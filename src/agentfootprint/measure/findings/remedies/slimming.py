"""Advising `slim` for a finding that some of its tool's rules answer."""

import re
from collections.abc import Iterable
from dataclasses import replace

from agentfootprint.frameworks.commands import SLIM
from agentfootprint.frameworks.profile import Remedy
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.slim_rules import Rule
from agentfootprint.measure.findings.evidence import Cause
from agentfootprint.measure.findings.remedies.stores import Stores

_BETWEEN_SENTENCES = re.compile(r"(?<=\.) ")


def rules_for_finding(kind: str, cause: Cause, name: str, stores: Stores) -> list[Rule]:
    """The rules that answer this kind of finding, and that reach its place in one file."""
    table = cause.place.partition(" › ")[0]
    rules = profiles()[cause.tool].slim if cause.tool else ()
    answering = (rule for rule in rules if kind in rule.findings.split())
    return [rule for rule in answering if stores.is_reached_by(rule, name, cause.tool, table)]


def with_slim_first(remedy: Remedy, rules: list[Rule]) -> Remedy:
    """The remedy with `slim` as its command. One that it had becomes the alternative."""
    *others, last = (rule.removes for rule in rules)
    removed = f"{', '.join(others)}, and {last}" if others else last
    return replace(
        remedy,
        action=f"Remove {removed}. It shows its plan, and asks.",
        cost=" ".join([*_prices(rules), remedy.cost]).strip(),
        command=SLIM,
        alternative=Remedy(remedy.action, remedy.cost, remedy.command) if remedy.command else None,
    )


def cost_without_slim(cost: str) -> str:
    """What is left of a cost that `with_slim_first` wrote, if the alternative is taken."""
    prices = _prices(rule for profile in profiles().values() for rule in profile.slim)
    return " ".join(each for each in _BETWEEN_SENTENCES.split(cost) if each not in prices)


def _prices(rules: Iterable[Rule]) -> list[str]:
    """The rules' prices as sentences, each once."""
    sentences = (each for rule in rules for each in _BETWEEN_SENTENCES.split(rule.price))
    return list(dict.fromkeys(sentences))
