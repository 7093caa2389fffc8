"""`agentfootprint history`."""

from agentfootprint.cli.passwords import PasswordFile, open_archive
from agentfootprint.core.errors import Exit


def history(
    store: str,
    /,
    *,
    step: int | None = None,
    session: str | None = None,
    snapshot: str | None = None,
    password_file: PasswordFile = None,
    json: bool = False,
) -> int:
    """Print the conversations in a store, rebuilt from its bytes alone.

    Parameters
    ----------
    store
        A file, a folder, a PostgreSQL URL, or an s3://, az:// or gs:// prefix.
    step
        Only what the model was given for its reply of this number, counting from 1.
    session
        Only this conversation or thread.
    snapshot
        Read this snapshot (an id, or latest) of the archive that is named, without restoring it.
    json
        Print one JSON document.
    """
    from agentfootprint.measure.history import read_history
    from agentfootprint.report.history_terminal import render_history
    from agentfootprint.report.terminal import make_console, print_json, print_warnings

    stored = open_archive(store, password_file).snapshot(snapshot) if snapshot else store
    found = read_history(stored, session=session, step=step, isolate=False)
    if json:
        print_json(found)
    else:
        console = make_console()
        for text in render_history(found, numbered=step is None):
            console.print(text, soft_wrap=True)
    print_warnings(found.warnings)
    if not found.conversations:
        make_console(stderr=True).print("No reader finds an ordered conversation in this store.")
        return Exit.NO
    return Exit.PARTIAL if found.warnings else Exit.DONE
