"""A benchmark's results for the terminal."""

from collections.abc import Mapping, Sequence
from functools import partial

from rich import box
from rich.console import Console
from rich.table import Table

from agentfootprint.bench.environments import PYTHON_VERSION, environments_folder
from agentfootprint.bench.model.scripted import MODEL_NAME
from agentfootprint.bench.results import BenchResult, Exponent, Spread, Summary
from agentfootprint.bench.summary import group
from agentfootprint.core.units import format_ratio, plural
from agentfootprint.report.bench_columns import (
    ARCHIVE_COLUMNS,
    CHANNEL_COLUMNS,
    GROWTH_COLUMNS,
    MAIN_COLUMNS,
    STORAGE_COLUMNS,
    SUITE_COLUMNS,
    UNKNOWN,
    Column,
    Row,
)
from agentfootprint.report.terminal import printable

_DUPLICATION_NOTE = (
    "Duplication is bytes over unique bytes: of decoded values (content), and of\n"
    "records as stored (stream, the paper's measure)."
)
_FIXED_SIZE_NOTE = "An empty store's fixed size pulls α down at short horizons; see the slopes."


def print_benchmark(console: Console, result: BenchResult) -> None:
    cases = group(result.summary, lambda row: (row.suite, row.case))
    spreads = {(spread.suite, spread.case): spread for spread in result.spreads}
    detailed = len(cases) == 1  # Otherwise the detail would bury the results. It is in the JSON.
    for key, rows in cases.items():
        _print_case(console, rows, spreads.get(key), detailed)
    if result.growth:
        _print_growth(console, result.growth)

    notes = ["", "R is reconstructability, from 0 (nothing kept) to 3 (every call, exactly)."]
    if detailed:
        notes.extend(_DUPLICATION_NOTE.splitlines())
    if result.model == MODEL_NAME:
        notes.append("The model was scripted: accuracy shows working plumbing, not intelligence,")
        notes.append("and tokens are estimates.")
    notes.append(f"Results, stores and logs: {result.out}")
    for line in notes:
        _say(console, line)


def _print_case(
    console: Console, rows: list[Summary], spread: Spread | None, detailed: bool
) -> None:
    first = rows[0]
    title = ", ".join(filter(None, (first.suite, first.case)))
    scope = f"{'mean of ' if first.trials > 1 else ''}{plural(first.trials, 'trial')}"
    pins = " and ".join(sorted({row.pins for row in rows if row.pins}))
    facts = ", ".join(filter(None, (scope, pins and f"{pins} pins", f"model {first.model}")))
    console.print()
    _say(console, f"Storage left by {title} ({facts})", "bold")

    ordered = sorted(rows, key=lambda row: (row.bytes is None, -(row.bytes or 0)))
    named = {row.framework: row for row in ordered}
    # Several tables, so that each fits 80 columns.
    details = (STORAGE_COLUMNS, CHANNEL_COLUMNS) if detailed else ()
    for columns in (MAIN_COLUMNS, SUITE_COLUMNS, ARCHIVE_COLUMNS, *details):
        _print_table(console, named, columns)
    if spread:
        ratio = format_ratio(spread.ratio)
        _say(console, f"Spread: {spread.largest} keeps {ratio} the bytes of {spread.smallest}.")
        if spread.paper:
            _say(console, f"The paper's, over its eight, is {format_ratio(spread.paper)}.")


def _print_growth(console: Console, growth: Mapping[str, Exponent]) -> None:
    console.print("\nGrowth: bytes ∝ rounds^α", style="bold")
    ordered = sorted(growth.items(), key=lambda item: -(item[1].alpha or 0))
    _print_table(console, dict(ordered), GROWTH_COLUMNS)
    for name, fit in ordered:
        if fit.unavailable:
            _say(console, f"{name} has no α: {fit.unavailable}.")
    if any(fit.alpha is not None and fit.alpha < 1 for fit in growth.values()):
        _say(console, _FIXED_SIZE_NOTE)


def _print_table(console: Console, rows: Mapping[str, Row], columns: Sequence[Column[Row]]) -> None:
    """A column that no row has a figure for is left out, and so is a table of such columns."""
    cells = [(heading, [cell(row) for row in rows.values()]) for heading, cell in columns]
    used = [(heading, column) for heading, column in cells if set(column) != {UNKNOWN}]
    if not used:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Framework", overflow="fold")
    for heading, _ in used:
        table.add_column(heading, justify="right", overflow="fold")
    for line in zip(rows, *(column for _, column in used), strict=True):
        table.add_row(*map(printable, line))
    console.print(table)


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def print_problems(console: Console, result: BenchResult) -> None:
    say = partial(_say, console)
    for python in sorted({trial.python for trial in result.trials if trial.python}):
        if not python.startswith(f"{PYTHON_VERSION}."):
            say(
                f"Python {python} was used, as uv could neither find nor fetch {PYTHON_VERSION}."
                f" Once it can, delete {environments_folder()} to build again.",
                "yellow",
            )
    for trial in result.trials:
        name = trial.label
        if trial.refused_hosts:
            say(f"{name} was refused a connection to: {', '.join(trial.refused_hosts)}", "yellow")
        for warning in trial.footprint.warnings if trial.footprint else ():
            say(f"{name}: {warning}", "yellow")
        if trial.mistakes and not trial.failure and trial.resumed is None:
            qid, mistake = next(iter(trial.mistakes.items()))
            say(
                f"{name} got {len(trial.mistakes)} wrong, first question {qid}: {mistake}", "yellow"
            )
        if trial.status == "ok" and not trial.model_calls:
            say(f"{name} made no call to the model at FOOTPRINT_BASE_URL.", "yellow")
        if trial.failure:
            say(f"{name} failed, and is left out of the averages.", "bold red")
            for line in (*trial.failure.cause.splitlines(), f"Log: {trial.log}"):
                say(f"  {line}")
