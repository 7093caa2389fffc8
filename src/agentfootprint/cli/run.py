"""`agentfootprint run`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.core.errors import Exit, FootprintError, UsageError


@with_verbose
def run_command(
    *command: Annotated[str, Parameter(name="COMMAND")],
    watch: list[str] | None = None,
    fresh_home: bool = False,
    inputs: Path | None = None,
    base_url: str | None = None,
    key_variable: str | None = None,
    save_requests: Path | None = None,
    details: bool = False,
    html: Path | None = None,
    json: bool = False,
) -> int:
    """Run a command, and measure what it leaves on disk.

    Parameters
    ----------
    command
        The command and its arguments, after `--`.
    watch
        A file, a folder or a database URL to measure besides the working folder, a fresh TMPDIR
        and the known agent locations. A path need not exist yet. Repeat the flag for several.
    fresh_home
        Give the command an empty home, and measure all of it.
    inputs
        The files that the agent is given, to count their copies (echo).
    base_url
        Record the command's model calls on their way to the provider at this address.
    key_variable
        The name of the environment variable that holds the provider's key.
    save_requests
        Keep the recorded calls in this file, as JSON Lines.
    details
        Explain every finding, and list the most repeated values.
    html
        Also write a self-contained page to this file.
    json
        Print one JSON document. The command's own output goes to stderr.
    """
    from agentfootprint.model.upstream import Upstream
    from agentfootprint.report.output import check_page, save_page
    from agentfootprint.report.terminal.console import make_console, print_json
    from agentfootprint.report.terminal.run import render_run
    from agentfootprint.run.measure import RunPlan, measure_command

    check_page(html)
    if base_url is None and (key_variable or save_requests):
        raise UsageError("--key-variable and --save-requests need --base-url.")
    plan = RunPlan(
        command=command,
        watch=watch or (),
        fresh_home=fresh_home,
        inputs=inputs,
        upstream=None if base_url is None else Upstream(None, base_url, key_variable),
        requests=save_requests,
        output_to_stderr=json,
        outline=bool(html),
    )
    result = measure_command(plan)
    if json:
        print_json(result)
    else:  # As `time` does, so that a pipe gets only the command's output.
        make_console(stderr=True).print(render_run(result, brief=not details))
    log_warnings(result.warnings + result.footprint.warnings)
    try:
        save_page(result, html)
    except FootprintError as error:
        if not result.exit_code:
            raise
        log_warnings([str(error)])  # The command's own failure is what its caller must hear of.
    return result.exit_code or (Exit.DONE if result.footprint.complete else Exit.PARTIAL)
