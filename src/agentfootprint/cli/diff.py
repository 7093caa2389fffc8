"""`agentfootprint diff`."""

from typing import cast, get_args

from agentfootprint.cli.check import StoresFlag
from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.core.errors import Exit, UsageError


@with_verbose
def diff(
    before: str,
    after: str,
    /,
    *,
    by: list[str] | None = None,
    tenant_key: str | None = None,
    top: int = 5,
    stores: StoresFlag = False,
    json: bool = False,
) -> int:
    """Show signed changes by channel, table, path and file.

    Parameters
    ----------
    before
        A file, folder, pattern or database URL, or the saved results of scan, run or bench.
    after
        The same, later.
    by
        Compare on these dimensions of scan --by instead, such as tenant,idle.
    tenant_key
        The key in a session's metadata that --by tenant goes by. tenant by default.
    top
        How many changes to name on each dimension.
    json
        Print one JSON document.
    """
    from agentfootprint.measure.footprint import Dimension, Footprint
    from agentfootprint.measure.metrics.breakdown import BreakdownChoice
    from agentfootprint.measure.metrics.difference import EVERY_ROW, usual_dimensions
    from agentfootprint.measure.scan import scan
    from agentfootprint.measure.settings import DEFAULT_TENANT_KEY
    from agentfootprint.report.terminal.console import make_console, print_json
    from agentfootprint.report.terminal.diff import render_difference
    from agentfootprint.report.terminal.progress import show_progress
    from agentfootprint.results.diff import compare_results
    from agentfootprint.results.operands import expand_pattern, load_if_results
    from agentfootprint.results.saved import MeasuredResults

    def load(operand: str) -> MeasuredResults | None:
        paths = expand_pattern(operand)
        saved = None if stores else next(filter(None, map(load_if_results, paths)), None)
        if saved and len(paths) > 1:
            raise UsageError(f"{operand} matches saved results and more. Name one file.")
        return saved

    if top < 1:
        raise UsageError("The number of rows (top) must be at least 1.")
    words = [word.strip().lower() for group in by or () for word in group.split(",")]
    if unknown := [word for word in words if word not in get_args(Dimension)]:
        choices = ", ".join(get_args(Dimension))
        raise UsageError(f"Cannot compare by {unknown[0]!r}. Choose from: {choices}.")
    chosen = cast(list[Dimension], words)
    old, new = load(before), load(after)
    # A store is scanned as the saved scan on the other side was.
    saved_scans = [side for side in (old, new) if isinstance(side, Footprint)]
    saved_keys = (BreakdownChoice.of(side).tenant_key for side in saved_scans)
    key = tenant_key or next(saved_keys, DEFAULT_TENANT_KEY)

    def scan_store(operand: str) -> Footprint:
        with show_progress("Scanning") as progress:
            return scan(
                expand_pattern(operand),
                by=chosen or usual_dimensions(saved_scans),
                tenant_key=key,
                top=EVERY_ROW,
                isolate=False,
                progress=progress,
            )

    difference = compare_results(old or scan_store(before), new or scan_store(after), top, chosen)
    if json:
        print_json(difference)
    else:
        make_console().print(render_difference(difference))
    log_warnings(difference.warnings)
    return Exit.DONE if difference.complete else Exit.PARTIAL
