"""`agentfootprint slim`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from agentfootprint.cli.asking import goes_ahead
from agentfootprint.cli.notices import log_failures, log_some_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, unlock_archive
from agentfootprint.cli.restore import restore_command_line
from agentfootprint.cli.scan import stores_on_this_machine
from agentfootprint.core.errors import Exit, UsageError
from agentfootprint.core.operands import parse_operand
from agentfootprint.core.shell_words import path_word

if TYPE_CHECKING:
    from agentfootprint.cli.policy import Policy

_log = logging.getLogger(__name__)
_DRY_RUN = ["", "This was a dry run, so nothing has changed."]


@with_verbose
def slim(
    *stores: Annotated[str, Parameter(name="STORE")],
    archive: str | None = None,
    no_archive: bool = False,
    skip: list[str] | None = None,
    quiet_for: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    encrypt: bool = False,
    password_file: PasswordFile = None,
    json: bool = False,
) -> int:
    """Remove what a tool never reads back. Every session stays. It shows its plan, and asks.

    Parameters
    ----------
    stores
        A database file, a tool's folder or a PostgreSQL URL. With none, --dry-run shows what this
        machine's known stores would give back.
    archive
        Keep the originals in this archive, which is made if need be: a folder, or an s3://, az://
        or gs:// address.
    no_archive
        Keep nothing. The slim cannot be undone.
    skip
        Go without the rule that has this name in the plan. Repeat the flag for several.
    quiet_for
        Leave what was written within this time. By default, 5min.
    dry_run
        Show the plan, and change nothing.
    yes
        Do not ask.
    encrypt
        Ask for a password, if none is given, and encrypt a new archive with it.
    json
        Print one JSON document.
    """
    from agentfootprint.cli.policy import settle
    from agentfootprint.report.terminal.console import print_lines, print_result
    from agentfootprint.report.terminal.progress import show_activity, show_steps
    from agentfootprint.report.terminal.sessions.slimming import describe_plan, describe_slimmed
    from agentfootprint.shrink.slimming.api import plan_slim

    flags = {
        "store": list(stores) or None,
        "archive": archive,
        "no_archive": no_archive or None,
        "quiet_for": quiet_for,
        "password_file": password_file,
    }
    given = settle(flags, use_policy=False).policy
    _refuse_incomplete(given, dry_run=dry_run, encrypt=encrypt)
    if not stores:
        return _preview_this_machine(given, skip or [], as_json=json)
    opened = unlock_archive(archive, given.password_file, encrypt=encrypt) if archive else None
    with show_activity("Looking for what the tool never reads back"):
        plan = plan_slim(
            stores,
            archive=opened,
            skip=skip or (),
            quiet_for=given.quiet_time(),
            recover=not dry_run,
        )
    store_name = ", ".join(str(parse_operand(store)) for store in stores)
    archive_name = str(parse_operand(archive)) if archive else None
    print_lines(describe_plan(plan, store_name, "" if no_archive else archive_name), stderr=json)
    log_some_warnings(plan.warnings)
    if dry_run:
        print_result(plan.preview(), _DRY_RUN, as_json=json)
        return Exit.DONE
    has_work = bool(plan.changed or plan.frees > 0)
    if not goes_ahead(yes=yes, has_work=has_work):
        return Exit.NO
    try:
        with show_steps() as progress:
            outcome = plan.apply(progress)
    except KeyboardInterrupt:
        _log.warning("The store is sound. The same command will finish the job.")
        raise
    if json or has_work or outcome.failures:
        report = ["", *describe_slimmed(outcome, restore_command_line(given))]
        print_result(outcome, report, as_json=json)
    log_some_warnings([warning for warning in outcome.warnings if warning not in plan.warnings])
    log_failures(outcome.failures)
    return Exit.PARTIAL if outcome.failures else Exit.DONE


def _refuse_incomplete(given: "Policy", *, dry_run: bool, encrypt: bool) -> None:
    if not (given.stores() or dry_run):
        raise UsageError(
            "Name the store to slim, or add --dry-run to see what this machine's would give back."
        )
    if not (given.archive or given.no_archive or dry_run):
        raise UsageError(
            "Add --archive REPO, which keeps the originals, or --no-archive, with which the slim "
            "cannot be undone."
        )
    if encrypt and not given.archive:
        raise UsageError("--encrypt goes with --archive.")


def _preview_this_machine(given: "Policy", skip: list[str], *, as_json: bool) -> int:
    from agentfootprint.report.terminal.console import print_result
    from agentfootprint.report.terminal.progress import show_activity
    from agentfootprint.report.terminal.sessions.slimming import describe_machine
    from agentfootprint.shrink.slimming.api import preview_all

    with show_activity("Looking for what this machine's tools never read back"):
        outcome, parts = preview_all(stores_on_this_machine(), skip, given.quiet_time())
    flags = ["--archive", path_word(Path.home() / "agentfootprint-archive")]
    flags += (f"--skip {name}" for name in skip)
    commands = {
        store: " ".join(["agentfootprint slim", *map(path_word, own), *flags])
        for store, own in parts.items()
    }
    print_result(outcome, [*describe_machine(outcome, commands), *_DRY_RUN], as_json=as_json)
    log_some_warnings(outcome.warnings)
    log_failures(outcome.failures)
    return Exit.PARTIAL if outcome.failures else Exit.DONE
