"""What a benchmark found. These fields are the JSON contract: add to them, but never rename."""

from typing import Literal

import msgspec

from agentfootprint.bench.intervals import Interval
from agentfootprint.bench.verdicts import PaperComparison
from agentfootprint.core.errors import FootprintError
from agentfootprint.measure.footprint import Footprint, Reconstructability
from agentfootprint.model.upstream import Temperature

DEFAULT_RETENTION_DAYS = 30

Network = Literal["host", "endpoint-only"]
FailureKind = Literal["environment", "crash", "timeout", "answers", "measurement"]


class TrialFailedError(FootprintError):
    """Ends one trial. It becomes that trial's `Failure`, and the others go on."""

    def __init__(self, kind: FailureKind, cause: str) -> None:
        super().__init__(cause)
        self.kind: FailureKind = kind


class Failure(msgspec.Struct):
    """Why a trial failed."""

    kind: FailureKind
    cause: str


class Provenance(msgspec.Struct, frozen=True):
    """Where a result came from. None means unknown, as all is for a result of an older release."""

    command: tuple[str, ...] | None = None
    """The words of the command that ran the trial, with `***` for passwords and keys."""
    date: str | None = None
    """When the trial began, in ISO 8601 and UTC."""
    commit: str | None = None
    """AgentFootprint's own, with `-dirty` if its files had been edited."""
    adapter_hash: str | None = None
    """A digest of the driver's or adapter's name, code, command, variables and pins."""
    task_hash: str | None = None
    """A digest of the task's files, questions and answers."""


class TrialResult(msgspec.Struct, kw_only=True):
    """The outcome of one framework on one task, as its `result.json` holds it."""

    framework: str
    version: str | None = None
    pins: str | None = None
    """None for a user's adapter."""
    requirements: list[str] = []
    """Every pinned version in the framework's environment."""
    python: str | None = None
    node: str | None = None
    """The version of Node.js, for a coding agent."""
    agentfootprint: str
    platform: str
    worker: str | None = None
    """The host that ran it, on a cluster."""
    model: str
    temperature: Temperature | None = None
    """What `--temperature` put in place of the framework's own."""
    sandbox: str
    network: Network = "host"
    """`endpoint-only` if it ran in a network namespace in which nothing else could be reached."""
    seed: int
    suite: str
    task: str
    case: str | None = None
    horizon: int | None = None
    repeat: int = 0
    recipe: str
    """A digest of all that decides the outcome. A trial that has it need not run again."""
    provenance: Provenance = Provenance()
    status: Literal["ok", "failed"] = "failed"
    failure: Failure | None = None
    correct: int = 0
    questions: int
    mistakes: dict[str, str] = {}
    """Why each wrong question is wrong, by qid."""
    resumed: bool | None = None
    observed_bytes: int | None = None
    marginal_bytes: list[int] | None = None
    """What each conversation added to a shared store."""
    stream_sensitivity: dict[str, float | None] | None = None
    """Stream duplication with other cell and chunk sizes. Only for file-QA under `--paper`."""
    model_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    """Both are parts of `input_tokens`."""
    reasoning_tokens: int | None = None
    """A part of `output_tokens`."""
    cost: float | None = None
    refused_hosts: list[str] = []
    seconds: float | None = None
    """How long the run phase took, start-up included."""
    store: str | None = None
    log: str
    footprint: Footprint | None = None
    """None for a failed trial, whose store is not that of a whole task."""
    archived_bytes: int | None = None
    """Every byte of its repository. None without `compact`, without files, or in PostgreSQL."""
    restored_reconstructability: Reconstructability | None = None
    written_bytes: int | None = None
    """What the run phase's processes wrote to any disk, in whole pages, kept or not."""
    peak_bytes: int | None = None
    """The most that the sandbox's files were seen to have grown since the baseline."""
    setup_bytes: int | None = None
    """What the set-up phase added to the sandbox, before the baseline."""
    byte_days: float | None = None
    """The retained bytes times `retention_days`."""
    retention_days: float = DEFAULT_RETENTION_DAYS
    unavailable: dict[str, str] = {}
    """Why `written_bytes` or `peak_bytes` is None, by the field's name."""

    @property
    def label(self) -> str:
        repeat = f"repeat {self.repeat + 1}" if self.repeat else None
        return " ".join(filter(None, (self.framework, self.suite, self.task, self.case, repeat)))


class Summary(msgspec.Struct, kw_only=True):
    """One framework on one case of a suite. Figures are means over the trials that did not fail."""

    framework: str
    version: str | None
    pins: str | None
    model: str
    suite: str
    case: str | None
    horizon: int | None
    trials: int
    failed: int
    correct: int
    questions: int
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    bytes: float | None
    bytes_interval: Interval | None
    paper_bytes: int | None
    channels: dict[str, float]
    duplication: dict[str, float | None]
    echo: float | None
    compressibility: float | None
    reconstructability: int | None
    """The lowest verified score."""
    paper_reconstructability: int | None
    resumes: bool | None
    """Whether it resumed in every trial of the `resume` suite, on each of the framework's rows."""
    paper_resumes: bool | None
    residue_over_artifact: float | None
    bytes_per_observed_byte: float | None
    marginal_bytes: list[float] | None
    archived_bytes: float | None = None
    restored_reconstructability: int | None = None


class Spread(msgspec.Struct):
    """The largest mean size over the smallest that is not zero."""

    ratio: float
    largest: str
    smallest: str
    suite: str
    case: str | None
    paper: float | None


class Exponent(msgspec.Struct, kw_only=True):
    """The α in bytes ∝ rounds^α, fitted to the mean bytes at each horizon."""

    alpha: float | None = None
    unavailable: str | None = None
    """Why there is no α."""
    interval: Interval | None = None
    horizons: list[int]
    bytes: list[float]
    local_slopes: list[float] = []
    """From each horizon to the next."""
    paper_alpha: float | None


class Prices(msgspec.Struct, frozen=True):
    """The prices of a million tokens, in the user's currency."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    """Without a price of their own, these tokens cost what other input does."""

    def cost(self, trial: TrialResult) -> float | None:
        """What a trial's tokens cost, or None if a count that is needed is unknown."""
        if trial.input_tokens is None or trial.output_tokens is None:
            return None
        millionths = trial.input_tokens * self.input + trial.output_tokens * self.output
        for tokens, price in (
            (trial.cached_input_tokens, self.cached_input),
            (trial.cache_write_tokens, self.cache_write),
        ):
            if price is None:
                continue
            if tokens is None:  # A kept trial, from a release that did not count them.
                return None
            millionths += tokens * (price - self.input)
        return millionths / 1e6


class BenchResult(msgspec.Struct, kw_only=True):
    """The outcome of a whole benchmark, as `results.json` holds it."""

    schema_version: int = 1
    agentfootprint: str
    platform: str
    model: str
    pins: str
    sandbox: str
    seed: int
    prices: Prices | None
    out: str
    unfinished: int
    """How many of the command's trials an interruption left undone."""
    trials: list[TrialResult]
    summary: list[Summary]
    spread: Spread | None
    """The first of `spreads`."""
    spreads: list[Spread]
    """One for each case of each suite."""
    growth: dict[str, Exponent] = {}
    """By framework. Empty unless `long-horizon` ran."""
    paper: PaperComparison | None = None
    """None without `--paper`."""

    @property
    def failed(self) -> list[TrialResult]:
        return [trial for trial in self.trials if trial.status != "ok"]
