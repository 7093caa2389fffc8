"""`agentfootprint find`."""

from typing import Annotated

from cyclopts import Parameter

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, unlock_archive
from agentfootprint.core.errors import Exit


@with_verbose
def find_command(
    *stores: Annotated[str, Parameter(name="STORE")],
    text: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    regex: str | None = None,
    credentials: bool = False,
    ignore_case: Annotated[bool, Parameter(alias="-i")] = False,
    show_content: bool = False,
    jobs: int | None = None,
    password_file: PasswordFile = None,
    json: bool = False,
) -> int:
    """Search stores and archives for text, through every encoding.

    Parameters
    ----------
    stores
        Files, folders, database URLs, s3://, az:// or gs:// prefixes, and archives.
    text
        Find this text. Repeat the flag to find any of several.
    regex
        Find this regular expression, in Python's syntax.
    credentials
        Find API keys and tokens.
    ignore_case
        Take upper and lower case for the same.
    show_content
        Show the text around the first few occurrences in each place. Credentials stay masked.
    jobs
        How many worker processes to use. One for each core by default.
    json
        Print one JSON document.
    """
    from agentfootprint.archive.storage.repository import is_archive
    from agentfootprint.report.terminal.console import print_result
    from agentfootprint.report.terminal.find import describe_matches, describe_unsearched
    from agentfootprint.report.terminal.progress import show_progress
    from agentfootprint.shrink.finding.api import find

    opened = [unlock_archive(each, password_file) if is_archive(each) else each for each in stores]
    with show_progress("Searching") as progress:
        found = find(
            opened,
            text=text,
            regex=regex,
            credentials=credentials,
            ignore_case=ignore_case,
            show_content=show_content,
            jobs=jobs,
            isolate=False,
            progress=progress,
        )
    print_result(found, describe_matches(found), as_json=json)
    log_warnings(list(describe_unsearched(found)))
    if not found.complete:
        return Exit.PARTIAL
    return Exit.DONE if found.matches else Exit.NO
