"""`agentfootprint migrate`."""

from typing import Literal

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.core.errors import Exit


@with_verbose
def migrate(
    source: str,
    target: str,
    /,
    *,
    to: Literal["compact", "stock"] = "compact",
    json: bool = False,
) -> int:
    """Convert a LangGraph checkpoint database to the compact form, or back.

    Parameters
    ----------
    source
        A SQLite file or a PostgreSQL URL. It is only read.
    target
        A new SQLite file, or the URL of an empty PostgreSQL database or schema.
    to
        The target's form: CompactSaver's, or that of LangGraph's own saver.
    json
        Print one JSON document.
    """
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
