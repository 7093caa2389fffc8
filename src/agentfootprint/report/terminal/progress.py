"""Progress on stderr: a bar on a terminal, and an occasional line anywhere else."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from agentfootprint.report.terminal.console import make_console

_QUIET_SECONDS = 10

_log = logging.getLogger(__name__)


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show progress under `label`. Gives a function to call with the work done and its total."""
    console = make_console(stderr=True)
    if console.is_terminal:
        from rich.progress import Progress

        bar = Progress(console=console, transient=True, refresh_per_second=4)
        task = bar.add_task(label)

        def draw(done: int, total: int) -> None:
            bar.start()  # Not before there is progress, or it would draw over a password prompt.
            bar.update(task, completed=done, total=total)

        try:
            yield draw
        finally:
            bar.stop()
        return
    due = time.monotonic() + _QUIET_SECONDS

    def report(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _QUIET_SECONDS
            console.print(f"{label}: {done / max(total, 1):.0%}")

    yield report


@contextmanager
def show_steps() -> Iterator[Callable[[str, int, int], None]]:
    """Show progress step by step. Gives a function to call with a step's name and counts."""
    with ExitStack() as showing:
        current = ""
        report: Callable[[int, int], None] | None = None

        def advance(step: str, done: int, total: int) -> None:
            nonlocal current, report
            if report is None or step != current:
                showing.close()
                _log.info("%s.", step)
                current, report = step, showing.enter_context(show_progress(step))
            report(done, total)

        yield advance


@contextmanager
def show_activity(label: str) -> Iterator[None]:
    """For work of unknown length: a spinner on a terminal. Nothing may prompt meanwhile."""
    _log.info("%s.", label)
    console = make_console(stderr=True)
    with console.status(label, refresh_per_second=4) if console.is_terminal else nullcontext():
        yield
