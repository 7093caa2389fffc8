"""Progress on stderr: a bar on a terminal, and an occasional line anywhere else."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from agentfootprint.core.units import plural
from agentfootprint.report.terminal.console import make_console

_QUIET_SECONDS = 10
_PACE_SECONDS = 3
_LONG_SECONDS = 60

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


def with_forecast(
    report: Callable[[int, int], None],
    advice: str,
    clock: Callable[[], float] = time.monotonic,
) -> Callable[[int, int], None]:
    """`report`, which also warns once, with `advice`, if the work will take over a minute."""
    first: tuple[float, int] | None = None
    has_warned = False

    def advance(done: int, total: int) -> None:
        nonlocal first, has_warned
        report(done, total)
        # The pace is taken from the first report on, so that starting up is no part of it.
        first = first or (clock(), done)
        elapsed, advanced = clock() - first[0], done - first[1]
        if has_warned or elapsed < _PACE_SECONDS or advanced <= 0:
            return
        left = (total - done) * elapsed / advanced
        if left > _LONG_SECONDS:
            has_warned = True
            _log.warning("This will take about %s. %s", plural(round(left / 60), "minute"), advice)

    return advance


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
