"""`agentfootprint erase`."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from agentfootprint.cli.asking import goes_ahead
from agentfootprint.cli.notices import log_failures, log_some_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, unlock_archive
from agentfootprint.core.errors import Exit, UsageError

_log = logging.getLogger(__name__)


@with_verbose
def erase(
    *stores: Annotated[str, Parameter(name="STORE")],
    session: list[str] | None = None,
    idle: str | None = None,
    where: list[str] | None = None,
    max_size: str | None = None,
    credentials: bool = False,
    namespace: list[str] | None = None,
    no_namespaces: bool = False,
    receipt: Path | None = None,
    quiet_for: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    password_file: PasswordFile = None,
    json: bool = False,
) -> int:
    """Remove sessions or stored keys for good, from archives too. It shows its plan, and asks.

    Afterwards it searches again. It exits with 3 if a copy remains, and names the place.

    Parameters
    ----------
    stores
        Database files, tools' folders, PostgreSQL URLs and archives.
    session
        The session with this id. Repeat the flag for several.
    idle
        Those with no activity for this long, such as 30d.
    where
        Those whose metadata has this value, such as user=alice. Repeat the flag for several.
    max_size
        The oldest, until the store fits in this size, such as 5GB.
    credentials
        Erase no session, but replace each stored key with text of the same length.
    namespace
        Erase the namespaces of LangGraph's store that have this component, and no others. By
        default, those with a chosen session's id, or the value of a lone --where.
    no_namespaces
        Erase nothing from LangGraph's store.
    receipt
        Write the receipt to this file, as JSON.
    quiet_for
        Leave what was written within this time. By default, 5min.
    dry_run
        Show the plan, and change nothing.
    yes
        Do not ask.
    json
        Print the receipt as one JSON document.
    """
    from agentfootprint.archive.storage.repository import is_archive
    from agentfootprint.cli.policy import settle
    from agentfootprint.report.terminal.console import print_json, print_lines, print_result
    from agentfootprint.report.terminal.progress import show_activity, show_steps
    from agentfootprint.report.terminal.sessions.erasure import describe_erase_plan, describe_erased
    from agentfootprint.shrink.erasing.api import plan_erase

    if namespace and no_namespaces:
        raise UsageError("Give --namespace or --no-namespaces, not both.")
    flags = {"idle": idle, "where": where, "max_size": max_size, "quiet_for": quiet_for}
    # What cannot be undone is never chosen by a policy that was written for `prune`.
    given = settle({"store": list(stores) or None, **flags}, use_policy=False).policy
    opened = [unlock_archive(each, password_file) if is_archive(each) else each for each in stores]
    with show_activity("Planning what goes"):
        plan = plan_erase(
            opened,
            given.selection(session),
            credentials=credentials,
            namespaces=() if no_namespaces else namespace,
            receipt=receipt,
            quiet_for=given.quiet_time(),
            recover=not dry_run,
        )
    foreseen = plan.preview()
    print_lines(describe_erase_plan(foreseen), stderr=json)
    log_some_warnings(foreseen.warnings)
    if dry_run:
        if json:
            print_json(foreseen)
        else:
            print_lines(["", "This was a dry run, so nothing has changed."])
        return Exit.DONE
    if not goes_ahead(yes=yes):
        return Exit.NO
    try:
        with show_steps() as progress:
            done = plan.apply(progress)
    except KeyboardInterrupt:
        _log.warning("The stores are sound. The same command will finish the job.")
        raise
    written = [f"The receipt is in {receipt}."] if receipt else []
    print_result(done, ["", *describe_erased(done), *written], as_json=json)
    log_some_warnings([warning for warning in done.warnings if warning not in foreseen.warnings])
    log_failures(done.failures)
    return Exit.DONE if done.complete else Exit.PARTIAL
