"""Rehearsing the prunes that a scan prints, since only a plan can tell what one would free."""

import logging
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentfootprint.cli.policy import Policy
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.operands import is_address
from agentfootprint.measure.footprint import Finding, Footprint

_PRUNE = ["agentfootprint", "prune"]
_NONE_YET = "Today it would take none."

_log = logging.getLogger(__name__)


def with_prunes_rehearsed(footprint: Footprint) -> Footprint:
    """The footprint, with `frees` for each finding whose command prunes local stores."""
    findings = list(footprint.findings)
    for place, finding in enumerate(findings):
        policies = list(_policies(finding.command or ""))
        if policies and not any(is_address(each.stores()[0]) for each in policies):
            _log.info("Planning the prune for %s, to see what it would free.", finding.kind)
            try:
                findings[place] = _rehearsed(finding, policies, findings)
            except (FootprintError, OSError) as error:
                findings[place] = _with_remark(finding, f"As it is, it would stop: {error}")
    return replace(footprint, findings=findings)


def _policies(command: str) -> Iterator[Policy]:
    """Each prune in a command line, as `frameworks.commands` spells them."""
    words = shlex.split(command) if command.startswith(" ".join(_PRUNE)) else []
    while words[:2] == _PRUNE and len(words) >= 7:
        store, rule, value = words[2:5]
        rules: dict[str, Any] = {"idle": value}
        if rule == "--keep-checkpoints":
            rules = {"keep_checkpoints": int(value)}
        elif rule != "--idle":
            return
        yield Policy(store=store, **rules)
        words = words[8:]


def _rehearsed(finding: Finding, policies: list[Policy], findings: list[Finding]) -> Finding:
    from agentfootprint.shrink.api import plan_prune
    from agentfootprint.shrink.forecast import net_gain
    from agentfootprint.shrink.store import Store

    gains: list[int | None] = []
    takes_any = False
    for policy in policies:
        (store,), keep = policy.stores(), policy.keep_checkpoints
        plan = plan_prune(store, policy.selection(None), archive=None, keep_checkpoints=keep)
        takes_any |= bool(plan.removals)
        if _is_promised(Path(store), findings):
            gains.append(None)
        else:
            gains.append(net_gain(plan, Store(store)) if plan.removals else plan.frees)
    if not takes_any:
        return _with_remark(finding, _NONE_YET)
    return finding if None in gains else replace(finding, frees=sum(filter(None, gains)))


def _is_promised(store: Path, findings: list[Finding]) -> bool:
    """Whether another command has been promised bytes in it, which would then count twice."""
    words = (word for each in findings if each.frees for word in shlex.split(each.command or ""))
    return any(
        Path(word).exists() and Path(word).absolute().is_relative_to(store.absolute())
        for word in words
    )


def _with_remark(finding: Finding, remark: str) -> Finding:
    now = f"{finding.now} {remark}"
    return replace(finding, now=now, remedy=finding.remedy.replace(finding.now, now))
