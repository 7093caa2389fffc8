"""The package's log on standard error: warnings always, and the main steps with `--verbose`."""

import inspect
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

from cyclopts import Parameter

from agentfootprint.core.masking import mask_message
from agentfootprint.core.text import printable

_Verbose = Annotated[bool, Parameter(help="Say what is being done, on standard error.")]

_MOST_LOGGED = 5

_package_log = logging.getLogger("agentfootprint")
_log = logging.getLogger(__name__)


class _StderrHandler(logging.Handler):
    """Prints a warning as it is, and a step with the seconds since the command began."""

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__()
        self._arguments = arguments
        self._started = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if record.levelno < logging.WARNING:
            seconds = time.monotonic() - self._started
            line = f"[{seconds:5.1f} s] {mask_message(line, self._arguments)}"
        # A progress bar replaces `sys.stderr` while it is shown, so the stream cannot be kept.
        print(printable(line), file=sys.stderr)


@contextmanager
def logging_to_stderr(arguments: Sequence[str]) -> Iterator[None]:
    """Show the log while one command runs. Its `arguments` tell which passwords to mask."""
    handler = _StderrHandler(arguments)
    level_before = _package_log.level
    _package_log.addHandler(handler)
    _package_log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        _package_log.removeHandler(handler)
        _package_log.setLevel(level_before)


def with_verbose(command: Callable[..., int]) -> Callable[..., int]:
    """Give a command the `--verbose` flag. Every command has this decorator."""

    @wraps(command)
    def wrapper(*arguments: Any, verbose: bool = False, **options: Any) -> int:
        if verbose:
            _package_log.setLevel(logging.INFO)
        exit_code = command(*arguments, **options)
        _log.info("Finished with exit code %d.", exit_code)
        return exit_code

    # The parser makes its flags from the signature and the annotations.
    signature = inspect.signature(command)
    flag = inspect.Parameter(
        "verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Verbose
    )
    extended = signature.replace(parameters=[*signature.parameters.values(), flag])
    wrapper.__signature__ = extended  # type: ignore[attr-defined]
    wrapper.__annotations__ = {**command.__annotations__, "verbose": _Verbose}
    return wrapper


def log_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _log.warning("warning: %s", warning)


def log_some_warnings(warnings: Sequence[str]) -> None:
    """For a result that can have a warning for each of thousands of sessions."""
    log_warnings(_first_few(warnings))


def log_failures(failures: Sequence[str]) -> None:
    for failure in _first_few(failures):
        _log.error("failed: %s", failure)


def _first_few(lines: Sequence[str]) -> Sequence[str]:
    more = len(lines) - _MOST_LOGGED
    return [*lines[:_MOST_LOGGED], f"{more:,} more, which --json lists."] if more > 1 else lines
