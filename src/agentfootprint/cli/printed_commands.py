"""Rehearsing the prunes and slims that a scan prints, since only a plan tells what one frees."""

import logging
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentfootprint.cli.policy import Policy
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.operands import is_address
from agentfootprint.core.units import format_bytes
from agentfootprint.frameworks.slim_rules import CannotSlimError
from agentfootprint.measure.findings.remedies.slimming import cost_without_slim
from agentfootprint.measure.footprint import Finding, Footprint

_NONE_YET = "Today it would take none."
_SEE_DRY_RUN = "Add --dry-run to see what it would free."
# A plan reads the store again, on one core.
_LARGEST_SLIM, _LARGEST_QUICK_SLIM = 250_000_000, 30_000_000

_log = logging.getLogger(__name__)


def with_commands_rehearsed(footprint: Footprint, *, quick: bool) -> Footprint:
    """The footprint, with `frees` for each finding whose command prunes or slims local stores."""
    findings = list(footprint.findings)
    is_small = footprint.bytes.total <= (_LARGEST_QUICK_SLIM if quick else _LARGEST_SLIM)
    for place, finding in enumerate(findings):
        try:
            if stores := [store for store, *_ in _local_calls("slim", finding)]:
                if is_small:
                    finding = _slim_rehearsed(finding, stores, findings)
                else:
                    finding = _with_remark(finding, _SEE_DRY_RUN)
            if policies := list(_policies(finding)):
                finding = _prune_rehearsed(finding, policies, findings)
        except (FootprintError, CannotSlimError, OSError) as error:
            finding = _with_remark(finding, f"As it is, it would stop: {error}")
        findings[place] = finding
    return replace(footprint, findings=findings)


def _local_calls(verb: str, finding: Finding) -> list[list[str]]:
    """The arguments of each call in a finding's command, if it runs `verb` on local stores."""
    command = finding.command or ""
    if not command.startswith(f"agentfootprint {verb} "):
        return []
    calls: list[list[str]] = [[]]
    for word in shlex.split(command):
        if word == "&&":
            calls.append([])
        else:
            calls[-1].append(word)
    is_ours = all(call[:2] == calls[0][:2] and call[-2:-1] == ["--archive"] for call in calls)
    if not is_ours or any(is_address(call[2]) for call in calls):
        return []
    return [call[2:] for call in calls]


def _policies(finding: Finding) -> Iterator[Policy]:
    """Each prune in a finding's command, as `frameworks.commands` spells them."""
    for store, rule, value, *_ in _local_calls("prune", finding):
        rules: dict[str, Any] = {"idle": value}
        if rule == "--keep-checkpoints":
            rules = {"keep_checkpoints": int(value)}
        elif rule != "--idle":
            return
        yield Policy(store=store, **rules)


def _prune_rehearsed(finding: Finding, policies: list[Policy], findings: list[Finding]) -> Finding:
    from agentfootprint.shrink.api import plan_prune
    from agentfootprint.shrink.forecast import net_gain
    from agentfootprint.shrink.store import Store

    _log.info("Planning the prune for %s, to see what it would free.", finding.kind)
    gains: list[int | None] = []
    takes_any = False
    for policy in policies:
        (store,), keep = policy.stores(), policy.keep_checkpoints
        plan = plan_prune(store, policy.selection(None), archive=None, keep_checkpoints=keep)
        takes_any |= bool(plan.removals)
        if _is_promised(Path(store), findings):
            gains.append(None)
        else:
            frees, removals = plan.frees, plan.removals
            gains.append(net_gain(frees, removals, Store(store)) if removals else frees)
    if not takes_any:
        return _with_remark(finding, _NONE_YET)
    return finding if None in gains else replace(finding, frees=sum(filter(None, gains)))


def _slim_rehearsed(finding: Finding, stores: list[str], findings: list[Finding]) -> Finding:
    from agentfootprint.shrink.forecast import gain_within
    from agentfootprint.shrink.plan import QUIET_FOR
    from agentfootprint.shrink.slimming.forecast import archive_size
    from agentfootprint.shrink.slimming.plan import make_plan
    from agentfootprint.shrink.store import Store

    _log.info("Planning the slim for %s, to see what it would free.", finding.kind)
    plans = [make_plan(Store(store), None, QUIET_FOR, ()) for store in stores]
    gross = sum(change.frees for plan in plans for change in plan.changes)
    sizes = [archive_size(plan) for plan in plans if plan.changes]
    least, most = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
    left = [each for plan in plans for each in plan.outcome([], plan.survey.left).left]
    if left and not sizes:
        reason = " ".join(f"{left[0].name}: {left[0].why}".split())
        return _with_remark(finding, f"Today it would leave {reason.rstrip('.')}.")
    other = finding.alternative_command
    if gross <= least and other and all(each.command != other for each in findings):
        return _with_alternative_first(finding)
    if not sizes:
        return _with_remark(finding, _NONE_YET)
    if not any(_is_promised(Path(store), findings) for store in stores):
        finding = replace(finding, frees=gain_within(gross, least, most))
    if most > gross / 2 > 0:  # Vectors, for one, hardly compress.
        remark = f"With the archive on another disk, it frees {format_bytes(gross)}."
        return _with_remark(finding, remark)
    return finding


def _is_promised(store: Path, findings: list[Finding]) -> bool:
    """Whether another command has been promised bytes in it, which would then count twice."""
    commands = (each.command or "" for each in findings if each.frees)
    words = (word for command in commands for word in shlex.split(command)[2:])
    paths = (Path(word).absolute() for word in words if Path(word).exists())
    store = store.absolute()
    return any(path.is_relative_to(store) or store.is_relative_to(path) for path in paths)


def _with_alternative_first(finding: Finding) -> Finding:
    return replace(
        _with_now(finding, finding.alternative),
        command=finding.alternative_command,
        cost=cost_without_slim(finding.cost),
        alternative="",
        alternative_command=None,
    )


def _with_remark(finding: Finding, remark: str) -> Finding:
    return _with_now(finding, f"{finding.now} {remark}")


def _with_now(finding: Finding, now: str) -> Finding:
    return replace(finding, now=now, remedy=finding.remedy.replace(finding.now, now))
