"""What a benchmark found. These fields are the JSON contract: add to them, but never rename."""

from typing import Literal

import msgspec

from agentfootprint.core.errors import FootprintError
from agentfootprint.measure.footprint import Footprint

FailureKind = Literal["environment", "crash", "timeout", "answers", "measurement"]


class TrialFailedError(FootprintError):
    """Ends one trial. It becomes that trial's `Failure`, and the others go on."""

    def __init__(self, kind: FailureKind, cause: str) -> None:
        super().__init__(cause)
        self.kind: FailureKind = kind


class Failure(msgspec.Struct):
    kind: FailureKind
    cause: str


class TrialResult(msgspec.Struct, kw_only=True):
    framework: str
    version: str | None = None
    python: str | None = None
    suite: str
    task: str
    status: Literal["ok", "failed"] = "failed"
    failure: Failure | None = None
    correct: int = 0
    questions: int
    model_calls: int = 0
    refused_hosts: list[str] = []
    seconds: float | None = None
    """How long the run phase took, start-up included."""
    store: str | None = None
    log: str
    footprint: Footprint | None = None
    """None for a failed trial, whose store is not that of a whole task."""


class Summary(msgspec.Struct, kw_only=True):
    """One framework on one suite. Figures are means over the trials that did not fail."""

    framework: str
    version: str | None
    suite: str
    trials: int
    failed: int
    correct: int
    questions: int
    bytes: float | None
    paper_bytes: int | None
    channels: dict[str, float]
    duplication: dict[str, float | None]
    echo: float | None
    compressibility: float | None


class Spread(msgspec.Struct):
    """The largest mean size over the smallest that is not zero."""

    ratio: float
    largest: str
    smallest: str


class BenchResult(msgspec.Struct, kw_only=True):
    schema_version: int = 1
    agentfootprint: str
    platform: str
    model: str
    pins: str
    seed: int
    out: str
    trials: list[TrialResult]
    summary: list[Summary]
    spread: Spread | None
    growth: dict[str, dict[str, float]] = {}
    """By framework. Empty for a suite that has one horizon only."""

    @property
    def failed(self) -> list[TrialResult]:
        return [trial for trial in self.trials if trial.status != "ok"]
