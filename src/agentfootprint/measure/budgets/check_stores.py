"""Scanning stores in order to judge them against a budget."""

from collections.abc import Sequence
from pathlib import Path

from agentfootprint.measure.budgets.budget import Budget, judge, why_empty
from agentfootprint.measure.budgets.readings import CONTRIBUTOR_DIMENSIONS, TrendReader
from agentfootprint.measure.budgets.verdicts import Judgement
from agentfootprint.measure.engine.execute import ScanProgress
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.metrics.breakdown import BreakdownChoice
from agentfootprint.measure.metrics.difference import EVERY_ROW
from agentfootprint.measure.scan import scan
from agentfootprint.sources.files.tree import Folder
from agentfootprint.sources.stores import open_stores


class CheckSettings(Budget, frozen=True, kw_only=True):
    """The settings of `check`, which are the keys of `[tool.agentfootprint]`."""

    baseline: Path | None = None
    trend: Path | None = None


def judge_stores(
    budget: Budget,
    paths: Sequence[str],
    artifacts: Sequence[str],
    earlier: Sequence[Footprint],
    progress: ScanProgress,
    requests: Path | None = None,
    read_trend: TrendReader | None = None,
    breakdown: BreakdownChoice | None = None,
) -> Judgement:
    """Scan `paths` together, and judge their footprint. `earlier` is the baseline.

    Args:
        breakdown: That of the scans which `read_trend` knows, so that the places are the same.
    """
    by, tenant_key = breakdown or BreakdownChoice(CONTRIBUTOR_DIMENSIONS)
    # One empty folder among several would otherwise pass unseen.
    empty_folders = (
        f"{name} holds no files"
        for name, store in open_stores(paths).items()
        if isinstance(store, Folder) and not any(store.files())
    )
    problem = next(empty_folders, None)
    delivered = [Folder(path).root for path in artifacts]  # Refuses one that does not exist.
    footprint = scan(
        paths,
        artifacts=delivered,
        requests=requests,
        sample_history=budget.min_reconstructability is None,
        by=by,
        tenant_key=tenant_key,
        top=EVERY_ROW,
        isolate=False,
        progress=progress,
    )
    subject = ", ".join(footprint.sources)
    return judge(budget, subject, footprint, earlier, problem or why_empty(footprint), read_trend)
