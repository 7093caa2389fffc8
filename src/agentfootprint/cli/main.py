"""The entry point, and the one place where errors become exit codes."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from agentfootprint.cli.archive import archive
from agentfootprint.cli.bench import bench
from agentfootprint.cli.check import check
from agentfootprint.cli.diff import diff
from agentfootprint.cli.history import history
from agentfootprint.cli.migrate import migrate
from agentfootprint.cli.report import report
from agentfootprint.cli.run import run_command
from agentfootprint.cli.scan import scan
from agentfootprint.cli.study import study
from agentfootprint.core.errors import Exit, FootprintError


def _shown_default(value: object) -> Any:
    """None shows nothing, as befits a switch that is off."""
    return None if value is None or value is False else str(value)


app = App(
    name="agentfootprint",
    help="Benchmark, explain and shrink the storage that LLM agents leave behind.",
    default_parameter=Parameter(negative=(), show_default=_shown_default),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(bench)
app.command(scan)
app.command(run_command, name="run")
app.command(history)
app.command(archive)
app.command(migrate)
app.command(check)
app.command(diff)
app.command(study)
app.command(report)


def run(arguments: Sequence[str]) -> int:
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:  # Already printed.
        return Exit.USAGE
    except KeyboardInterrupt:
        return _fail("interrupted", Exit.INTERRUPTED)
    except FootprintError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:
        # The reader has gone, as `| head` does; the flush at exit must not complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.DONE
    except OSError as error:
        return _fail(str(error), Exit.COULD_NOT_RUN)
    except Exception as error:
        if os.environ.get("AGENTFOOTPRINT_DEBUG"):
            raise
        hint = "This is a bug; set AGENTFOOTPRINT_DEBUG=1 to see where it arose."
        return _fail(f"{type(error).__name__}: {error}. {hint}", Exit.COULD_NOT_RUN)


def _fail(message: str, code: Exit) -> int:
    from agentfootprint.report.terminal import printable

    print("agentfootprint:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return code


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe has no α, and stderr does this.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
