"""Storage as a first-class metric for LLM agents.

`__all__` and the modules that docs/reference/interface.md lists are public; all else may change.
Names are imported on first use, so importing the package is quick and has no side effects.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentfootprint.archive import Archive as Archive
    from agentfootprint.archive import PasswordError as PasswordError
    from agentfootprint.core.errors import DamageError as DamageError
    from agentfootprint.core.errors import FootprintError as FootprintError
    from agentfootprint.core.errors import UsageError as UsageError
    from agentfootprint.measure.budgets.budget import Budget as Budget
    from agentfootprint.measure.conversations.rebuild import History as History
    from agentfootprint.measure.footprint import Footprint as Footprint
    from agentfootprint.measure.scan import scan as scan
    from agentfootprint.shrink.api import list_sessions as list_sessions
    from agentfootprint.shrink.api import plan_prune as plan_prune
    from agentfootprint.shrink.api import plan_restore as plan_restore
    from agentfootprint.shrink.erasing.api import plan_erase as plan_erase
    from agentfootprint.shrink.finding.api import find as find
    from agentfootprint.shrink.history.read import read_history as read_history
    from agentfootprint.shrink.selection import Selection as Selection
    from agentfootprint.shrink.slimming.api import plan_slim as plan_slim
    from agentfootprint.sources.baseline import Baseline as Baseline
    from agentfootprint.sources.baseline import take_baseline as take_baseline

_HOMES = {
    "Archive": "archive",
    "Baseline": "sources.baseline",
    "Budget": "measure.budgets.budget",
    "DamageError": "core.errors",
    "Footprint": "measure.footprint",
    "FootprintError": "core.errors",
    "History": "measure.conversations.rebuild",
    "PasswordError": "archive",
    "Selection": "shrink.selection",
    "UsageError": "core.errors",
    "find": "shrink.finding.api",
    "list_sessions": "shrink.api",
    "plan_erase": "shrink.erasing.api",
    "plan_prune": "shrink.api",
    "plan_restore": "shrink.api",
    "plan_slim": "shrink.slimming.api",
    "read_history": "shrink.history.read",
    "scan": "measure.scan",
    "take_baseline": "sources.baseline",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
