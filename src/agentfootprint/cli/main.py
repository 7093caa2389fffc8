"""The entry point, and the one place where errors become exit codes."""

import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from agentfootprint.cli.archive import archive
from agentfootprint.cli.bench import bench
from agentfootprint.cli.check import check
from agentfootprint.cli.diff import diff
from agentfootprint.cli.erase import erase
from agentfootprint.cli.find import find_command
from agentfootprint.cli.history import history
from agentfootprint.cli.migrate import migrate
from agentfootprint.cli.notices import logging_to_stderr
from agentfootprint.cli.prune import prune
from agentfootprint.cli.report import report
from agentfootprint.cli.restore import restore
from agentfootprint.cli.run import run_command
from agentfootprint.cli.scan import scan_command
from agentfootprint.cli.sessions import sessions
from agentfootprint.cli.slim import slim
from agentfootprint.cli.streams import guard_streams
from agentfootprint.cli.study import study
from agentfootprint.core.errors import Exit, FootprintError, UsageError
from agentfootprint.core.masking import mask_command, mask_message
from agentfootprint.core.operands import is_address
from agentfootprint.core.text import printable, without_controls


def _shown_default(value: object) -> Any:
    """A default as the help shows it. None shows nothing, which suits a switch that is off."""
    return None if value is None or value is False else str(value)


def _refuse_addresses(_hint: object, value: object) -> None:
    """Refuse an address that was given for a local path.

    The parser calls this for every parameter. One that takes an address is declared as `str`, never
    as `Path`.
    """
    for each in value if isinstance(value, list | tuple) else [value]:
        if isinstance(each, Path) and is_address(each):
            # `run` masks the message, where the argument's own spelling is known.
            raise UsageError(f"{each} is an address, but only a local path will do there.")


app = App(
    name="agentfootprint",
    help="Benchmark, explain and shrink the storage that LLM agents leave behind.",
    default_parameter=Parameter(
        negative=(), show_default=_shown_default, validator=_refuse_addresses
    ),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(bench)
app.command(scan_command, name="scan")
app.command(run_command, name="run")
app.command(history)
app.command(find_command, name="find")
app.command(sessions)
app.command(prune)
app.command(slim)
app.command(restore)
app.command(erase)
app.command(archive)
app.command(migrate)
app.command(check)
app.command(diff)
app.command(study)
app.command(report)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit code."""
    try:
        with logging_to_stderr(arguments):
            return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except CycloptsError:
        _explain_misuse(arguments)
        return Exit.USAGE
    except KeyboardInterrupt:
        _print_error("interrupted")
        return Exit.INTERRUPTED
    except FootprintError as error:
        _print_error(mask_message(str(error), arguments))
        return error.exit_code
    except OSError as error:
        _print_error(mask_message(str(error), arguments))
        return Exit.COULD_NOT_RUN
    except Exception as error:
        if os.environ.get("AGENTFOOTPRINT_DEBUG"):
            raise
        cause = mask_message(f"{type(error).__name__}: {error}", arguments)
        _print_error(f"{cause}. This is a bug; set AGENTFOOTPRINT_DEBUG=1 to see where it arose.")
        return Exit.COULD_NOT_RUN


def _explain_misuse(arguments: Sequence[str]) -> None:
    """Print the parser's message about wrong arguments, with no secret in it.

    The parser quotes and wraps what it was given, so its message cannot be masked afterwards. It is
    asked again, with arguments that are masked already.
    """
    safe_to_print = [without_controls(word) for word in mask_command(arguments)]
    try:
        with suppress(UsageError):
            app.parse_args(safe_to_print, exit_on_error=False, print_error=True)
    except CycloptsError:
        return
    _print_error("An argument that holds a secret is not valid here. See --help.")


def _print_error(message: str) -> None:
    print("agentfootprint:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _print_traceback(_kind: type[BaseException], error: BaseException, _trace: object) -> None:
    _print_error(mask_message("".join(traceback.format_exception(error)), sys.argv[1:]))


def main() -> NoReturn:
    """The `agentfootprint` program: run the command in `sys.argv`, and exit with its code."""
    output = guard_streams()
    sys.excepthook = _print_traceback
    code = run(sys.argv[1:])
    sys.stdout.flush()
    if output.loss:
        _print_error(f"Cannot write to standard output: {output.loss.strerror}.")
        code = code or Exit.COULD_NOT_RUN
    sys.exit(code)
