"""`agentfootprint report`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.core.errors import Exit, UsageError

if TYPE_CHECKING:
    from agentfootprint.results.trends.trend import Reportable

OutputFile = Annotated[Path | None, Parameter(allow_leading_hyphen=True)]


@with_verbose
def report(
    results: Path,
    /,
    *more_results: Path,
    html: OutputFile = None,
    markdown: OutputFile = None,
    latex: OutputFile = None,
    csv: OutputFile = None,
    prometheus: OutputFile = None,
    figures: Path | None = None,
    figure_format: Literal["svg", "png", "pdf"] = "svg",
    forecast: str | None = None,
    max_series: int = 100,
    runs_per_day: float | None = None,
    retention_days: float | None = None,
    price_per_gb_month: float | None = None,
    json: bool = False,
) -> int:
    """Turn saved results into a page, Markdown, LaTeX, CSV, Prometheus text or figures.

    With no format named, the page is written beside the results. A file named - is standard output.

    Parameters
    ----------
    results
        The folder that bench wrote, or what bench, scan, run or study printed with --json. A
        folder of saved scans gives their trend.
    more_results
        Other results of bench, to merge into one leaderboard. Or other scans, for their trend.
    html
        Write one self-contained page to this file.
    markdown
        Write the tables and findings to this file.
    latex
        Write the same as LaTeX, for a paper to input.
    csv
        Write one row for each trial or scan to this file.
    prometheus
        Write gauges to this file.
    figures
        Write each chart into this folder.
    figure_format
        The format of those charts.
    forecast
        With saved scans, say on which day the store reaches this size, such as 50GB.
    max_series
        The most Prometheus series for a scan's breakdown. The smallest rows become (others).
    runs_per_day
        Project the storage of a fleet that makes this many runs a day.
    retention_days
        How long a run is kept, for the fleet and for byte-days in CSV. 30 by default.
    price_per_gb_month
        What holding a GB for a month costs.
    json
        Print the trend, the projection and the files written, as one JSON document.
    """
    from agentfootprint.bench.folders import PAGE_FILE
    from agentfootprint.bench.results import DEFAULT_RETENTION_DAYS
    from agentfootprint.core.units import parse_bytes
    from agentfootprint.measure.footprint import SCHEMA_VERSION
    from agentfootprint.report.charts.drawing import render_chart
    from agentfootprint.report.documents.fleet import fleet_section
    from agentfootprint.report.formats.csv_rows import render_csv
    from agentfootprint.report.formats.latex import render_latex
    from agentfootprint.report.formats.markdown import render_markdown
    from agentfootprint.report.formats.page import make_document, render_page
    from agentfootprint.report.formats.prometheus import render_prometheus
    from agentfootprint.report.output import (
        STDOUT,
        check_folder,
        check_output,
        check_page,
        escape_for,
        write_output,
    )
    from agentfootprint.report.terminal.console import (
        make_console,
        print_json,
        print_line,
        print_section,
    )
    from agentfootprint.report.terminal.trend import print_trend
    from agentfootprint.results.fleet import Fleet, project_fleet, with_retention
    from agentfootprint.results.saved import refusing_inconsistent
    from agentfootprint.results.trends.trend import TrendResults

    is_for_fleet = price_per_gb_month is not None or (retention_days is not None and not csv)
    if runs_per_day is None and is_for_fleet:
        raise UsageError("A fleet projection needs --runs-per-day.")
    if max_series < 1:
        raise UsageError(f"--max-series must be at least 1, not {max_series}.")
    destinations = [path for path in (html, markdown, latex, csv, prometheus) if path]
    if json:
        destinations.append(STDOUT)
    if len(set(destinations)) < len(destinations):
        raise UsageError("Two formats cannot go to the same place.")
    sources = [results, *more_results]
    saved = _load(sources, None if forecast is None else parse_bytes(forecast))
    trend = saved.trend if isinstance(saved, TrendResults) else None
    if forecast is not None and trend is None:
        raise UsageError("--forecast needs a folder of saved scans.")
    if runs_per_day is not None and trend:
        raise UsageError("A fleet is projected from one scan. For a trend, use --forecast SIZE.")
    if not (destinations or figures):
        if more_results:
            raise UsageError("Several results need a place for the report, such as --html FILE.")
        if not (results.is_dir() or results.is_file()):
            raise UsageError(
                "Results from a pipe need a place for the report, such as --html FILE."
            )
        html = results / PAGE_FILE if results.is_dir() else results.with_suffix(".html")
    for source in sources:
        if source.resolve() in {path.resolve() for path in (html, *destinations) if path}:
            raise UsageError(f"The report would replace {source}. Name another file to write.")
    check_page(html)
    check_output(markdown, ".md", ".markdown")
    check_output(latex, ".tex")
    check_output(csv, ".csv")
    check_output(prometheus, ".prom")
    if figures:
        check_folder(figures)
    days = DEFAULT_RETENTION_DAYS if retention_days is None else retention_days
    fleet = None if runs_per_day is None else Fleet(runs_per_day, days, price_per_gb_month)

    with refusing_inconsistent(results):
        projections, retained = [], saved
        if not isinstance(saved, TrendResults):
            projections = project_fleet(saved, fleet) if fleet else []
            retained = with_retention(saved, days) if csv else saved
        section = fleet_section(fleet, projections) if fleet else None
        document = make_document(saved, section)
        renderers: tuple[tuple[Path | None, Callable[[], str]], ...] = (
            (html, lambda: render_page(document)),
            (markdown, lambda: render_markdown(document)),
            (latex, lambda: render_latex(document)),
            (csv, lambda: render_csv(retained, escape_for(csv))),
            (prometheus, lambda: render_prometheus(saved, escape_for(prometheus), max_series)),
        )
        files = {path: render().encode() for path, render in renderers if path}
        if figures:
            for chart in document.charts():
                path = figures / f"{chart.name}.{figure_format}"
                files[path] = render_chart(chart, figure_format)

    for path, data in files.items():
        write_output(path, data)
    written = [str(path) for path in files if path != STDOUT]
    if json:
        summary = {"schema_version": SCHEMA_VERSION, "written": written, "fleet": projections}
        print_json(summary | {"trend": trend} if trend else summary)
    elif STDOUT not in files:
        console = make_console()
        if trend:
            print_trend(console, trend)
        if section:
            print_section(console, section)
        for name in written:
            print_line(console, f"Wrote {name}")
    log_warnings(trend.warnings if trend else [])
    if figures and not any(document.charts()):
        log_warnings(["these results have nothing to chart."])
    return Exit.DONE


def _load(sources: list[Path], size_to_forecast: int | None) -> "Reportable":
    """One result as it is, several benchmarks merged, or the trend of several scans."""
    from agentfootprint.bench.folders import RESULTS_FILE
    from agentfootprint.measure.footprint import Footprint
    from agentfootprint.results.merge import merge_results
    from agentfootprint.results.saved import load_results, refusing_inconsistent
    from agentfootprint.results.trends.scans import load_scans, scan_files
    from agentfootprint.results.trends.trend import TrendResults, find_trend

    def is_folder_of_scans(path: Path) -> bool:
        return path.is_dir() and not (path / RESULTS_FILE).exists()

    def is_scan(path: Path) -> bool:
        return path.is_file() and isinstance(load_results(path), Footprint)

    if len(sources) == 1 and not is_folder_of_scans(sources[0]):
        return load_results(sources[0])
    if not all(is_folder_of_scans(path) or is_scan(path) for path in sources):
        return merge_results(sources)
    files = (file for path in sources for file in (scan_files(path) if path.is_dir() else [path]))
    with refusing_inconsistent(sources[0]):
        saved = load_scans(files)
        return TrendResults(find_trend(saved, size_to_forecast), saved)
