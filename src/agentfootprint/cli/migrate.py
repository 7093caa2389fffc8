"""`agentfootprint migrate`."""

import logging
from typing import Literal

from agentfootprint.cli.asking import goes_ahead
from agentfootprint.cli.notices import log_failures, log_warnings, with_verbose
from agentfootprint.core.errors import Exit, UsageError

_Form = Literal["compact", "stock"]

_log = logging.getLogger(__name__)


@with_verbose
def migrate(
    source: str,
    target: str | None = None,
    /,
    *,
    to: _Form = "compact",
    in_place: bool = False,
    dry_run: bool = False,
    yes: bool = False,
    json: bool = False,
) -> int:
    """Convert a LangGraph checkpoint database to the compact form, or back.

    An encrypted compact database takes its key from AGENTFOOTPRINT_CHECKPOINT_KEY.

    Parameters
    ----------
    source
        A SQLite file or a PostgreSQL URL. With a target, it is only read.
    target
        A new SQLite file, or the URL of an empty PostgreSQL database or schema. An earlier copy
        is brought up to date.
    to
        The form to convert to: CompactSaver's, or that of LangGraph's own saver.
    in_place
        Convert the source itself, thread by thread, while savers that have adopted it run. It
        shows its plan, and asks.
    dry_run
        With --in-place: show the plan, and change nothing.
    yes
        With --in-place: do not ask.
    json
        Print one JSON document.
    """
    if in_place:
        if target is not None:
            raise UsageError("--in-place converts the source itself, so name no target.")
        return _migrate_in_place(source, to, dry_run=dry_run, yes=yes, json=json)
    if target is None:
        raise UsageError("Name a target, or add --in-place to convert the source itself.")
    if dry_run:
        raise UsageError("--dry-run goes with --in-place. With a target, the source is only read.")
    return _migrate_to_target(source, target, to, json=json)


def _migrate_to_target(source: str, target: str, to: _Form, *, json: bool) -> int:
    from agentfootprint.checkpointer.migration import run
    from agentfootprint.checkpointer.migration.keys import Keys
    from agentfootprint.report.terminal.console import print_result
    from agentfootprint.report.terminal.migration import describe_migration
    from agentfootprint.report.terminal.progress import show_progress

    with show_progress("Migrating") as progress:
        result = run.migrate(source, target, to, progress, keys=Keys.from_environment())
    print_result(result, describe_migration(result), as_json=json)
    log_warnings(result.warnings)
    return Exit.DONE


def _migrate_in_place(store: str, to: _Form, *, dry_run: bool, yes: bool, json: bool) -> int:
    from agentfootprint.checkpointer.migration.in_place.plan import plan_in_place
    from agentfootprint.checkpointer.migration.keys import Keys
    from agentfootprint.report.terminal.console import print_lines, print_result
    from agentfootprint.report.terminal.migration import describe_in_place, describe_in_place_plan
    from agentfootprint.report.terminal.progress import show_activity, show_progress
    from agentfootprint.shrink.converting import migrate_in_place

    with show_activity("Counting the threads to convert"):
        plan = plan_in_place(store, to, Keys.from_environment())
    print_lines(describe_in_place_plan(plan), stderr=json)
    log_warnings(plan.forecast.warnings)
    if dry_run:
        ending = ["", "This was a dry run, so nothing has changed."]
        print_result(plan.forecast, ending, as_json=json)
        return Exit.DONE
    if not goes_ahead(yes=yes, has_work=plan.has_work):
        return Exit.NO
    try:
        with show_progress("Converting") as progress:
            result = migrate_in_place(plan, progress)
    except KeyboardInterrupt:
        _log.warning("Every thread is whole. The same command will convert the rest.")
        raise
    print_result(result, ["", *describe_in_place(result)], as_json=json)
    log_failures([f"thread {thread.name!r}: {thread.why}." for thread in result.left])
    return Exit.PARTIAL if result.left else Exit.DONE
