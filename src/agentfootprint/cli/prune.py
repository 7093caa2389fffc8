"""`agentfootprint prune`."""

import logging
from typing import Annotated

from cyclopts import Parameter

from agentfootprint.cli.asking import goes_ahead
from agentfootprint.cli.notices import log_failures, log_some_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, unlock_archive
from agentfootprint.cli.restore import NoPolicy, restore_command_line
from agentfootprint.core.errors import Exit, UsageError
from agentfootprint.core.operands import parse_operand

_log = logging.getLogger(__name__)


@with_verbose
def prune(
    *stores: Annotated[str, Parameter(name="STORE")],
    session: list[str] | None = None,
    idle: str | None = None,
    where: list[str] | None = None,
    max_size: str | None = None,
    keep_checkpoints: int | None = None,
    archive: str | None = None,
    no_archive: bool = False,
    quiet_for: str | None = None,
    grace: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    no_policy: NoPolicy = False,
    encrypt: bool = False,
    password_file: PasswordFile = None,
    json: bool = False,
) -> int:
    """Remove whole sessions, or the older checkpoints of each thread. It shows its plan, and asks.

    A session goes only if it meets every rule. Rules also come from a policy in pyproject.toml.

    Parameters
    ----------
    stores
        A database file, a tool's folder, or a PostgreSQL or MongoDB URL. Name several paths only
        if they are parts of one store.
    session
        The session with this id. Repeat the flag for several.
    idle
        Those with no activity for this long, such as 30d.
    where
        Those whose metadata has this value, such as tenant=acme. Repeat the flag for several.
    max_size
        The oldest, until the store fits in this size, such as 5GB.
    keep_checkpoints
        Remove no session, but trim each chosen LangGraph thread to this many checkpoints.
    archive
        Keep what goes in this archive, which is made if need be: a folder, or an s3://, az:// or
        gs:// address.
    no_archive
        Keep nothing. What goes cannot come back, even if a run turns out to have been using it.
    quiet_for
        Remove no session that was written within this time. By default, 5min.
    grace
        Wait this long before looking for a run that was using a removed thread. By default, 5s.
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
    from agentfootprint.report.terminal.console import print_json, print_lines, print_result
    from agentfootprint.report.terminal.progress import show_activity, show_steps
    from agentfootprint.report.terminal.sessions.outcome import describe_pruned
    from agentfootprint.report.terminal.sessions.plan import describe_plan
    from agentfootprint.shrink.api import plan_prune

    flags = {
        "store": list(stores) or None,
        "idle": idle,
        "where": where,
        "max_size": max_size,
        "keep_checkpoints": keep_checkpoints,
        "archive": archive,
        "no_archive": no_archive or None,
        "quiet_for": quiet_for,
        "grace": grace,
        "password_file": password_file,
    }
    settled = settle(flags, use_policy=not no_policy, use_rules=not session)
    policy = settled.policy
    if not policy.stores():
        raise UsageError("Name the store to prune. `agentfootprint scan` finds this machine's.")
    if not (policy.archive or policy.no_archive or dry_run):
        raise UsageError(
            "Add --archive REPO, which keeps a copy of what goes, or --no-archive, with which it "
            "is gone for good."
        )
    if encrypt and not policy.archive:
        raise UsageError("--encrypt goes with --archive.")
    opened = None
    if policy.archive:
        opened = unlock_archive(policy.archive, policy.password_file, encrypt=encrypt)
    with show_activity("Listing the sessions, and planning what goes"):
        plan = plan_prune(
            policy.stores(),
            policy.selection(session),
            archive=opened,
            keep_checkpoints=policy.keep_checkpoints,
            quiet_for=policy.quiet_time(),
            grace=policy.grace_time(),
            recover=not dry_run,
        )
    foreseen = plan.preview()
    store_name = ", ".join(str(parse_operand(store)) for store in policy.stores())
    archive_name = str(parse_operand(policy.archive)) if policy.archive else None
    facts = [("Chosen", policy.describe_rules(session)), *settled.describe_sources()]
    lines = describe_plan(plan, store_name, "" if policy.no_archive else archive_name, facts)
    print_lines(lines, stderr=json)
    log_some_warnings(plan.warnings)
    if dry_run:
        if json:
            print_json(foreseen)
        else:
            print_lines(["", "This was a dry run, so nothing has changed."])
        return Exit.DONE
    has_work = bool(plan.removals or foreseen.put_back or plan.frees > 0)
    if not goes_ahead(yes=yes, has_work=has_work):
        return Exit.NO
    try:
        with show_steps() as progress:
            outcome = plan.apply(progress)
    except KeyboardInterrupt:
        _log.warning("The store is sound. The same command will finish the job.")
        raise
    report = ["", *describe_pruned(outcome, restore_command_line(policy))]
    if json or has_work or outcome.notes != foreseen.notes or outcome.failures:
        print_result(outcome, report, as_json=json)
    log_some_warnings([warning for warning in outcome.warnings if warning not in plan.warnings])
    log_failures(outcome.failures)
    return Exit.PARTIAL if outcome.failures else Exit.DONE
