"""What the benchmark needs to know to install and run a framework."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agentfootprint.core.errors import UsageError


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
    paper_bytes: Mapping[str, int] = field(default_factory=dict)
    """The paper's mean retained bytes, by suite. Shown beside ours, and used for nothing else."""

    @property
    def driver(self) -> Path:
        return self.folder / "driver.py"

    def requirements(self, pins: str) -> str:
        available = {path.stem: path for path in (self.folder / "pins").glob("*.txt")}
        if pins not in available:
            choices = ", ".join(sorted(available)) or f"none (add one to {self.folder / 'pins'})"
            raise UsageError(f"{self.package} has no pins called {pins!r}. Choose from: {choices}.")
        return available[pins].read_text(encoding="utf-8")
