"""Results as CSV."""

import csv
import io
import shlex
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import asdict

from agentfootprint.bench.results import BenchResult, TrialResult
from agentfootprint.core.text import spreadsheet_text
from agentfootprint.measure.footprint import Footprint, Reconstructability
from agentfootprint.measure.metrics.table import Output, metrics_in
from agentfootprint.results.trends.trend import Reportable, TrendResults
from agentfootprint.run.results import RunResult
from agentfootprint.study.results import StudyResult

CsvRow = dict[str, str | float | None]
"""A row's cells, by the names of their columns."""

_TRIAL_FIELDS = (
    *("framework", "version", "pins", "model", "sandbox", "seed"),
    *("suite", "task", "case", "horizon", "repeat", "status", "correct", "questions", "resumed"),
    *("model_calls", "input_tokens", "output_tokens", "cost", "seconds", "archived_bytes"),
)
_KEPT_FIELDS = ("system_prompts_kept", "tool_schemas_kept", "last_reply_kept")
_DISK_FIELDS = ("written_bytes", "peak_bytes", "setup_bytes", "retention_days", "byte_days")


def render_csv(results: Reportable, escape: Callable[[str], str] = str) -> str:
    """A row for each trial, usable submission or scan, or one row for a run.

    `escape` is applied to each cell that holds text.
    """
    rows = _rows(results)
    text = io.StringIO()
    writer = csv.writer(text)
    if rows:
        writer.writerow(rows[0].keys())
    for row in rows:
        writer.writerow(
            spreadsheet_text(escape(cell)) if isinstance(cell, str) else cell
            for cell in row.values()
        )
    return text.getvalue()


def _rows(results: Reportable) -> list[CsvRow]:
    match results:
        case BenchResult():
            return [_trial_row(trial) for trial in results.trials]
        case StudyResult():
            return [asdict(submission) for submission in results.submissions]
        case RunResult():
            command: CsvRow = {"exit_code": results.exit_code, "seconds": results.seconds}
            return [command | _footprint_cells(results.footprint)]
        case TrendResults():
            return [
                {"time": datetime.fromtimestamp(scan.time, UTC).isoformat(timespec="seconds")}
                | _scan_row(scan.footprint)
                for scan in results.saved.scans
            ]
        case _:
            return [_scan_row(results)]


def _scan_row(footprint: Footprint) -> CsvRow:
    source, is_sampled = ", ".join(footprint.sources), footprint.sample is not None
    return {"source": source, **_footprint_cells(footprint), "sampled": is_sampled}


def _trial_row(trial: TrialResult) -> CsvRow:
    facts = {name: getattr(trial, name) for name in _TRIAL_FIELDS}
    disk_use = {name: getattr(trial, name) for name in _DISK_FIELDS}
    command = trial.provenance.command
    provenance: CsvRow = asdict(trial.provenance)
    provenance["command"] = shlex.join(command) if command else None
    return facts | _footprint_cells(trial.footprint) | disk_use | provenance


def _footprint_cells(footprint: Footprint | None) -> CsvRow:
    """A cell for each metric. All are empty for a failed trial, which has no footprint."""
    metrics: CsvRow = {
        metric.name: None if footprint is None else metric.read(footprint)
        for metric in metrics_in(Output.CSV)
    }
    rebuilt = footprint.reconstructability if footprint else Reconstructability()
    return metrics | {name: getattr(rebuilt, name) for name in _KEPT_FIELDS}
