"""`agentfootprint sessions`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from agentfootprint.cli.notices import log_some_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, open_archive
from agentfootprint.cli.scan import stores_on_this_machine
from agentfootprint.core.errors import Exit, UsageError

if TYPE_CHECKING:
    from agentfootprint.shrink.keeping.catalog import ArchivedSession
    from agentfootprint.shrink.selection import Selection


@with_verbose
def sessions(
    *stores: Annotated[str, Parameter(name="STORE")],
    session: list[str] | None = None,
    idle: str | None = None,
    where: list[str] | None = None,
    max_size: str | None = None,
    top: int = 15,
    show_metadata: bool = False,
    password_file: PasswordFile = None,
    json: bool = False,
) -> int:
    """List sessions with their bytes and last activity, largest first.

    Parameters
    ----------
    stores
        Files, folders, database URLs, and archives that prune has filled. With none, the known
        agent stores on this machine.
    session
        Only the session with this id. Repeat the flag for several.
    idle
        Only those with no activity for this long, such as 30d.
    where
        Only those whose metadata has this value, such as tenant=acme. Repeat the flag for several.
    max_size
        Only the oldest, without which the rest would fit in this size, such as 5GB.
    top
        How many to show. The JSON always has all.
    show_metadata
        Show the names and values that --where can ask for.
    json
        Print one JSON document.
    """
    from agentfootprint.cli.policy import Policy, flag_values
    from agentfootprint.measure.credentials.masked_names import mask_names
    from agentfootprint.report.terminal.console import print_result
    from agentfootprint.report.terminal.progress import show_activity
    from agentfootprint.report.terminal.sessions.listing import describe_sessions
    from agentfootprint.shrink.api import list_sessions
    from agentfootprint.shrink.keeping.catalog import archived_sessions, is_archive
    from agentfootprint.shrink.results import SessionList

    if top < 1:
        raise UsageError(f"--top must be at least 1, not {top}.")
    flags = {"store": list(stores) or None, "idle": idle, "where": where, "max_size": max_size}
    selection = Policy(**flag_values(flags)).selection(session)
    if any(map(is_archive, stores)):
        if len(stores) > 1 or max_size:
            raise UsageError("An archive is listed on its own, and without --max-size.")
        listing, archive = SessionList(), open_archive(stores[0], password_file)
        found = _selected(archived_sessions(archive, listing.warnings), selection)
        listing.sessions = found  # type: ignore[assignment]  # They have more fields, and no fewer.
    else:
        with show_activity("Listing the sessions"):
            listing = list_sessions(*stores or stores_on_this_machine(), selection=selection)
    for each in listing.sessions:
        shown = each.metadata.items() if show_metadata else ()
        each.metadata = {mask_names(key): mask_names(value) for key, value in shown}
    lines = describe_sessions(listing.sessions, top, is_selection=not selection.is_empty)
    print_result(listing, lines, as_json=json)
    log_some_warnings(listing.warnings)
    return Exit.PARTIAL if listing.warnings else Exit.DONE


def _selected(found: list["ArchivedSession"], selection: "Selection") -> list["ArchivedSession"]:
    from agentfootprint.frameworks.sessions.parts import Session

    as_sessions = [
        Session(each.id, each.tool, last=each.last, metadata=each.metadata) for each in found
    ]
    if missing := selection.missing_ids(as_sessions):
        raise UsageError(f"The archive has no session {', '.join(missing)}.")
    pairs = zip(found, as_sessions, strict=True)
    return [each for each, session in pairs if selection.split([session])[0]]
