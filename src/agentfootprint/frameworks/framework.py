"""What the benchmark needs to know to install and run a framework."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from agentfootprint.core.errors import UsageError

SessionStep = Literal["fork", "compact"]


@dataclass(frozen=True, kw_only=True)
class PaperFigures:
    """What the paper measured. Shown beside ours, and used for nothing else."""

    bytes: Mapping[str, int]
    """Mean retained bytes, by suite."""
    reconstructability: int
    resumes: bool
    alpha: float | None = None
    stream: float | None = None
    compressibility: float | None = None


@dataclass(frozen=True, kw_only=True)
class Variant:
    """Another configuration of a framework. Its driver finds the name in `trial.variant`."""

    variables: Mapping[str, str] = field(default_factory=dict)
    pins: str | None = None
    """The one set of pins that it can run on, whichever set is asked for."""
    needs_postgres: bool = False
    further_pins: Path | None = None
    """Requirements that only this variant has."""


OFF = Variant(variables={"FOOTPRINT_ABLATION": "1"})
"""Persistence off. The conversation is the same, but lives in memory."""


@dataclass(frozen=True, kw_only=True)
class CodingAgent:
    """What sets apart a finished program from npm, which brings its own tools and prompts.

    Its pins are lines of `name@version`, and its driver is run by `coding_guest.py`.
    """

    summary_requests: tuple[str, ...] = ()
    """A few words from each request by which it asks the model for a summary, to compact with."""
    session_steps: tuple[SessionStep, ...] = ("fork", "compact")
    """What its driver can do to a session."""
    project_files: tuple[str, ...] = ()
    """The names that it looks for in the folders above its workspace, beside .git and AGENTS.md."""
    oldest_node: int = 20
    """The oldest major version of Node.js that it runs on."""


@dataclass(frozen=True, kw_only=True)
class Framework:
    """Registered under the entry point `agentfootprint.frameworks`, whose name is the row's."""

    folder: Path
    """Holds `driver.py` and, for each set of pins, `pins/<set>.txt`."""
    package: str
    """The distribution whose version stands for the framework's."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Set in the sandbox; above all, the switches that turn telemetry off."""
    needs_setup: bool = False
    """Whether the driver has a `setup`. Importing a framework only to do nothing takes seconds."""
    site_folders: tuple[str, ...] = ()
    """Empty folders that the framework expects in `site-packages` and its wheel lacks."""
    same_pins: Mapping[str, str] = field(default_factory=dict)
    """Sets of pins that are another set by a second name, and so share its environment."""
    variants: Mapping[str, Variant] = field(default_factory=dict)
    paper: PaperFigures | None = None
    further_pins: Path | None = None
    """Requirements to install with whichever set is chosen."""
    release_pins: str | None = None
    """Set by the benchmark for a release that the user names: all of its requirements."""
    coding_agent: CodingAgent | None = None
    """Set if `package` is a coding agent on npm, and not a Python library."""

    @property
    def driver(self) -> Path:
        return self.folder / "driver.py"

    @property
    def pin_files(self) -> dict[str, Path]:
        files = {path.stem: path for path in (self.folder / "pins").glob("*.txt")}
        return files | {name: files[same] for name, same in self.same_pins.items() if same in files}

    def requirements(self, pins: str) -> str:
        if self.release_pins is not None:
            return self.release_pins
        available = self.pin_files
        if pins not in available:
            choices = ", ".join(sorted(available)) or f"none (add one to {self.folder / 'pins'})"
            raise UsageError(f"{self.package} has no pins called {pins!r}. Choose from: {choices}.")
        files = filter(None, (available[pins], self.further_pins))
        return "".join(file.read_text(encoding="utf-8") for file in files)
