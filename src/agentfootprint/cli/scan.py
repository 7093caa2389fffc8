"""`agentfootprint scan`."""

import os
from math import ceil
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, open_archive
from agentfootprint.core.errors import Exit, UsageError

_DEFAULT_TOP = 10
_WARNINGS_IN_BRIEF = 3


@with_verbose
def scan_command(
    *paths: Annotated[str, Parameter(name="PATH")],
    inputs: Path | None = None,
    requests: Path | None = None,
    by: list[str] | None = None,
    tenant_key: str = "tenant",
    top: int | None = None,
    quick: bool = False,
    sample: bool = False,
    seed: int | None = None,
    details: bool = False,
    show_content: bool = False,
    level: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    snapshot: str | None = None,
    password_file: PasswordFile = None,
    html: Path | None = None,
    json: bool = False,
) -> int:
    """Measure existing stores, and say why they are big.

    Parameters
    ----------
    paths
        Files, folders, database URLs, and s3://, az:// or gs:// prefixes. With none, the known
        agent stores on this machine.
    inputs
        The files that the agent was given, to count their copies (echo).
    requests
        The model's requests as JSON Lines, to verify reconstructability against.
    by
        Break the total down by file, table, channel, session, path, type, tool, age, tenant or
        idle. Repeat the flag, or use commas, to nest.
    tenant_key
        The key in a session's metadata that --by tenant goes by.
    top
        How many rows to name on each level of the breakdown.
    quick
        Only sizes by file and table, free pages and write-ahead logs. Decodes nothing.
    sample
        Estimate the breakdown and findings from a sample, with 95% intervals, in seconds.
    seed
        Draw another sample. The same seed on the same store gives the same estimate.
    details
        Show every finding and warning, the breakdown, the most repeated values and the metrics.
    show_content
        Show the beginning of the most repeated values.
    level
        The zstd level for compressibility. The paper uses 19.
    jobs
        How many worker processes to use. One for each core by default.
    scheduler
        Read on the Dask cluster at this address. Its workers must see the paths.
    snapshot
        Read this snapshot (an id, or latest) of the archive that is named, without restoring it.
    html
        Also write a self-contained page to this file.
    json
        Print one JSON document.
    """
    from agentfootprint.cli.printed_commands import with_commands_rehearsed
    from agentfootprint.measure.conversations.reconstructability import require_calls
    from agentfootprint.measure.engine.long_scan import LongScanNotice
    from agentfootprint.measure.footprint import Dimension
    from agentfootprint.measure.scan import DEFAULT_BY, scan
    from agentfootprint.report.output import check_page, save_page
    from agentfootprint.report.terminal.console import make_console, print_json
    from agentfootprint.report.terminal.progress import show_progress
    from agentfootprint.report.terminal.scan import HEIGHT, render_scan

    check_page(html)
    if seed is not None and not sample:
        raise UsageError("--seed chooses a sample, so it goes with --sample.")
    if requests:
        if quick:
            raise UsageError("A quick scan decodes nothing, so it cannot verify --requests.")
        require_calls(requests)
    dimensions = [word.strip().lower() for group in by or () for word in group.split(",")]
    if snapshot and len(paths) != 1:
        raise UsageError("--snapshot goes with exactly one archive.")
    archived = open_archive(paths[0], password_file).snapshot(snapshot) if snapshot else None
    brief = not (details or show_content or json)
    notice = LongScanNotice()
    with show_progress("Scanning") as show:

        def progress(done: int, total: int) -> None:
            show(done, total)
            if not (quick or sample):
                notice.advance(done, total)

        footprint = scan(
            archived or paths or stores_on_this_machine(),
            inputs=inputs,
            requests=requests,
            by=cast(list[Dimension], dimensions) or DEFAULT_BY,
            tenant_key=tenant_key,
            top=_DEFAULT_TOP if top is None else top,
            outline=bool(html) and not quick,
            quick=quick,
            sample=sample,
            seed=seed or 0,
            show_content=show_content,
            level=level,
            jobs=jobs,
            scheduler=scheduler,
            isolate=False,
            progress=progress,
        )
    if footprint.sample is None:  # A rehearsal would read all that the sample has spared.
        footprint = with_commands_rehearsed(footprint, quick=quick)
    warnings = _first_few(footprint.warnings) if brief else list(footprint.warnings)
    if not snapshot:
        for path in filter(_is_archive, paths):
            warnings.append(f"{path} is an archive. --snapshot latest scans what it holds.")
    if json:
        print_json(footprint)
    else:
        console = make_console()
        # The warnings, and the line that names the page, share the screen.
        below = sum(ceil(len(f"warning: {text}") / console.width) for text in warnings) + bool(html)
        is_whole = bool(by or top)
        console.print(
            render_scan(footprint, brief=brief, whole_breakdown=is_whole, height=HEIGHT - below)
        )
    log_warnings(warnings)
    save_page(footprint, html)
    return Exit.DONE if footprint.complete else Exit.PARTIAL


def _first_few(warnings: list[str]) -> list[str]:
    if len(warnings) <= _WARNINGS_IN_BRIEF:
        return list(warnings)
    return [*warnings[: _WARNINGS_IN_BRIEF - 1], "There are more warnings. --details lists them."]


def _is_archive(path: str) -> bool:
    return all(os.path.lexists(Path(path, name)) for name in ("config", "packs", "snapshots"))


def stores_on_this_machine() -> list[Path]:
    from agentfootprint.frameworks.locations import known_stores

    found = known_stores(Path.home(), Path.cwd(), os.environ)
    if not found:
        raise UsageError("No known agent store is on this machine. Name a path or URL.")
    return found
