"""`agentfootprint check`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.core.errors import Exit, UsageError

StoresFlag = Annotated[
    bool, Parameter(help="Scan every path as a store, even one that looks like saved results.")
]


@with_verbose
def check(
    *paths: Annotated[str, Parameter(name="PATH")],
    max_bytes: str | None = None,
    max_residue: str | None = None,
    max_duplication: float | None = None,
    max_growth: float | None = None,
    min_reconstructability: int | None = None,
    no_credentials: bool = False,
    baseline: str | None = None,
    max_increase: str | None = None,
    trend: str | None = None,
    limits: list[str] | None = None,
    artifacts: list[str] | None = None,
    requests: Path | None = None,
    results: list[Path] | None = None,
    stores: StoresFlag = False,
    json: bool = False,
) -> int:
    """Hold stores or saved results against a budget, and exit 1 on a breach.

    Rules also come from AGENTFOOTPRINT_* variables and from pyproject.toml.

    Parameters
    ----------
    paths
        Files, folders, patterns and database URLs, which are measured together. Or the saved
        results of scan, run or bench.
    max_bytes
        The most retained bytes, such as 5MB.
    max_residue
        The most bytes that are not artifacts.
    max_duplication
        The highest content duplication.
    max_growth
        The highest growth exponent. 1 is linear.
    min_reconstructability
        The lowest score, from 0 to 3.
    no_credentials
        Allow no stored key and no credential file.
    baseline
        Earlier saved results, for --max-increase.
    max_increase
        The most that the total may exceed the baseline's, such as 10% or 500kB.
    trend
        A folder of the store's saved scans. Allow no growth that is unusual against them.
    limits
        A rule that has no flag of its own, such as max-files=100. Repeat the flag for several.
    artifacts
        A file, folder or pattern that the task delivered. Repeat the flag for several.
    requests
        The model's requests as JSON Lines, to verify --min-reconstructability against.
    results
        Saved results, never to be scanned as a store. Repeat the flag for several.
    json
        Print one JSON document.
    """
    from agentfootprint.cli.policy import Policy
    from agentfootprint.core.configuration import configure
    from agentfootprint.core.text import valid_text
    from agentfootprint.measure.budgets.budget import require_rules
    from agentfootprint.measure.budgets.check_stores import CheckSettings, judge_stores
    from agentfootprint.measure.budgets.verdicts import CheckResult
    from agentfootprint.measure.conversations.reconstructability import require_calls
    from agentfootprint.report.terminal.check import render_check
    from agentfootprint.report.terminal.console import make_console, print_json
    from agentfootprint.report.terminal.progress import show_progress
    from agentfootprint.results.check import baseline_footprints, judge_results
    from agentfootprint.results.operands import expand_pattern, load_if_results, load_measured
    from agentfootprint.results.trends.rule import read_unusual_growth
    from agentfootprint.results.trends.scans import load_scans, scan_files

    flags = {
        "max_bytes": max_bytes,
        "max_residue": max_residue,
        "max_duplication": max_duplication,
        "max_growth": max_growth,
        "min_reconstructability": min_reconstructability,
        "no_credentials": no_credentials or None,
        "baseline": baseline,
        "max_increase": max_increase,
        "trend": trend,
        "limits": dict(map(_split_limit, limits)) if limits else None,
    }
    budget = configure(CheckSettings, flags, shares_table_with=Policy)
    require_rules(
        budget, has_baseline=budget.baseline is not None, has_trend=budget.trend is not None
    )
    scans = load_scans(scan_files(budget.trend)) if budget.trend else None
    read_trend = partial(read_unusual_growth, scans) if scans else None
    log_warnings(scans.warnings if scans else [])
    baseline_results = load_measured(budget.baseline) if budget.baseline else None
    names = (match for path in paths for match in expand_pattern(path))
    # A store has None here, since it is still to be scanned.
    results_by_name = {name: None if stores else load_if_results(name) for name in names}
    results_by_name |= {str(file): load_measured(file) for file in results or ()}
    if not results_by_name:
        raise UsageError("Name a store or saved results to check.")
    to_scan = [name for name, saved in results_by_name.items() if saved is None]
    has_saved_results = len(to_scan) < len(results_by_name)
    if artifacts and has_saved_results:
        raise UsageError("--artifacts goes with stores. Saved results have settled theirs.")
    if requests:
        if has_saved_results:
            raise UsageError("--requests goes with stores. For saved results, give it to scan.")
        if budget.min_reconstructability is None:
            raise UsageError("--requests goes with --min-reconstructability.")
        require_calls(requests)
    subjects = []
    for name, saved in results_by_name.items():
        if saved is not None:
            subjects += judge_results(budget, valid_text(name), saved, baseline_results, read_trend)
    if to_scan:
        delivered = [match for path in artifacts or () for match in expand_pattern(path)]
        before = baseline_footprints(baseline_results)
        layout = scans.scans[-1].layout if scans else None
        with show_progress("Scanning") as progress:
            subjects.append(
                judge_stores(
                    budget, to_scan, delivered, before, progress, requests, read_trend, layout
                )
            )
    result = CheckResult(passed=all(subjects), subjects=subjects)
    if json:
        print_json(result)
    else:
        make_console().print(render_check(result), soft_wrap=True)
    return Exit.DONE if result.passed else Exit.NO


def _split_limit(text: str) -> tuple[str, str]:
    rule, equals_sign, limit = text.partition("=")
    if not equals_sign:
        raise UsageError(f"--limits takes a rule and a limit, as in max-files=100, not {text!r}.")
    return rule.strip().lower(), limit
