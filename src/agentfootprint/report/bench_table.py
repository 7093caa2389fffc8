"""A benchmark's results for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from agentfootprint.bench.environments import PYTHON_VERSION, environments_folder
from agentfootprint.bench.model.scripted import MODEL_NAME
from agentfootprint.bench.results import BenchResult, Summary
from agentfootprint.bench.summary import CHANNELS
from agentfootprint.core.units import format_bytes, format_ratio
from agentfootprint.report.terminal import printable

_UNKNOWN = "–"


def print_benchmark(console: Console, result: BenchResult) -> None:
    rows = sorted(result.summary, key=lambda row: (row.bytes is None, -(row.bytes or 0)))
    suite, tasks = rows[0].suite, rows[0].trials
    scope = "1 task" if tasks == 1 else f"mean of {tasks} tasks"
    console.print(f"\nStorage left by {suite} ({scope}, {result.pins} pins)", style="bold")
    # Two tables, so that each fits 80 columns.
    console.print(_sizes(rows))
    console.print(_channels(rows))

    lines = []
    if spread := result.spread:
        ratio = format_ratio(spread.ratio)
        lines.append(f"Spread: {spread.largest} keeps {ratio} the bytes of {spread.smallest}.")
    lines.append("Duplication is bytes over unique bytes: of decoded values (content), and of")
    lines.append("records as stored (stream, the paper's measure).")
    if result.model == MODEL_NAME:
        lines.append("The model was scripted: accuracy shows working plumbing, not intelligence.")
    lines.append(f"Results, stores and logs: {result.out}")
    for line in lines:
        console.print(printable(line), soft_wrap=True)


def print_problems(console: Console, result: BenchResult) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(printable(text), style=style, soft_wrap=True)

    for python in sorted({trial.python for trial in result.trials if trial.python}):
        if not python.startswith(f"{PYTHON_VERSION}."):
            say(
                f"Python {python} was used, as uv could neither find nor fetch {PYTHON_VERSION}."
                f" Once it can, delete {environments_folder()} to build again.",
                "yellow",
            )
    for trial in result.trials:
        name = f"{trial.framework} {trial.task}"
        if trial.refused_hosts:
            say(f"{name} was refused a connection to: {', '.join(trial.refused_hosts)}", "yellow")
        for warning in trial.footprint.warnings if trial.footprint else ():
            say(f"{name}: {warning}", "yellow")
        if trial.failure:
            say(f"{name} failed, and is left out of the averages.", "bold red")
            for line in (*trial.failure.cause.splitlines(), f"Log: {trial.log}"):
                say(f"  {line}")


def _sizes(rows: list[Summary]) -> Table:
    ratios = ("Duplication\ncontent", "\nstream", "Compresses")
    table = _table("Accuracy", "Retained", "Paper", *ratios)
    for row in rows:
        accuracy = f"{row.correct}/{row.questions}" if row.questions else "failed"
        if row.questions and row.failed:
            accuracy += f"\n{row.failed} failed"
        table.add_row(
            printable(row.framework),
            accuracy,
            _bytes(row.bytes),
            _bytes(row.paper_bytes),
            format_ratio(row.duplication["content"]),
            format_ratio(row.duplication["stream"]),
            format_ratio(row.compressibility),
        )
    return table


def _channels(rows: list[Summary]) -> Table:
    used = [channel for channel in CHANNELS if any(row.channels.get(channel) for row in rows)]
    table = _table("Version", *(channel.capitalize() for channel in used))
    for row in rows:
        sizes = (_bytes(row.channels.get(channel)) for channel in used)
        table.add_row(printable(row.framework), printable(row.version or _UNKNOWN), *sizes)
    return table


def _table(*figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Framework", overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _bytes(count: float | None) -> str:
    return _UNKNOWN if count is None else format_bytes(count)
