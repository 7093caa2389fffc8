"""`agentfootprint history`."""

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, open_archive
from agentfootprint.core.errors import Exit


@with_verbose
def history(
    store: str,
    /,
    *,
    step: int | None = None,
    session: str | None = None,
    snapshot: str | None = None,
    password_file: PasswordFile = None,
    show_credentials: bool = False,
    json: bool = False,
) -> int:
    """Print the conversations in a store, rebuilt from its bytes alone.

    Parameters
    ----------
    store
        A file, a folder, a database URL, or an s3://, az:// or gs:// prefix. Of an archive,
        the sessions that prunes put there are read, without restoring them.
    step
        Only what the model was given for its reply of this number, counting from 1.
    session
        Only this conversation or thread.
    snapshot
        Read this snapshot (an id, or latest) of the archive that is named, without restoring it.
    show_credentials
        Print API keys and tokens as they are stored, and not as asterisks.
    json
        Print one JSON document, with every text exactly as it is stored.
    """
    from agentfootprint.archive.storage.repository import is_archive
    from agentfootprint.report.terminal.console import make_console, print_json
    from agentfootprint.report.terminal.history import print_history
    from agentfootprint.shrink.history.read import read_history

    archive = open_archive(store, password_file) if snapshot or is_archive(store) else None
    opened = archive.snapshot(snapshot) if archive and snapshot else archive or store
    rebuilt = read_history(opened, session=session, step=step, isolate=False)
    if json:
        print_json(rebuilt)
    else:
        print_history(
            make_console(), rebuilt, numbered=step is None, show_credentials=show_credentials
        )
    log_warnings(rebuilt.warnings)
    if not rebuilt.conversations:
        make_console(stderr=True).print("No reader finds an ordered conversation in this store.")
        return Exit.NO if rebuilt.complete else Exit.PARTIAL
    return Exit.PARTIAL if rebuilt.warnings else Exit.DONE
