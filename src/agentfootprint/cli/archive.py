"""`agentfootprint archive`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from agentfootprint.cli.notices import log_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, open_archive
from agentfootprint.core.errors import Exit
from agentfootprint.core.units import parse_bytes, parse_duration

if TYPE_CHECKING:
    from agentfootprint.archive.results import Result

archive = App(name="archive", help="Keep stores byte for byte, in a fraction of the space.")

Repo = Annotated[str, Parameter(help="A folder, or an s3://, az:// or gs:// address.")]
Json = Annotated[bool, Parameter(help="Print one JSON document.")]


@archive.command
@with_verbose
def add(
    repo: Repo,
    /,
    *paths: Annotated[Path, Parameter(name="PATH")],
    level: int | None = None,
    older_than: str | None = None,
    remove_source: bool = False,
    quiet_for: str = "5min",
    dry_run: bool = False,
    encrypt: bool = False,
    password_file: PasswordFile = None,
    json: Json = False,
) -> int:
    """Make a snapshot, creating the repository if need be.

    Parameters
    ----------
    paths
        Files and folders. Each is restored under its last part.
    level
        The zstd level, from 1 to 22. By default 9, or 3 for large data that hardly repeats.
    older_than
        Only files last written longer ago than this, such as 30d.
    remove_source
        Delete each file once its copy has been read back.
    quiet_for
        Remove no file that was written within this time.
    dry_run
        Say what would be archived and removed, and do neither.
    encrypt
        Ask for a password, if none is given, and encrypt a new repository with it.
    """
    from agentfootprint.report.terminal.progress import show_progress

    age = None if older_than is None else parse_duration(older_than)
    quiet = parse_duration(quiet_for)
    opened = open_archive(repo, password_file, encrypt=encrypt)
    with show_progress("Archiving") as progress:
        added = opened.add(
            paths,
            level=level,
            older_than=age,
            remove_source=remove_source,
            quiet_for=quiet,
            dry_run=dry_run,
            progress=progress,
        )
    _print_with_warnings(added, json, added.warnings)
    return Exit.PARTIAL if added.warnings else Exit.DONE


@archive.command
@with_verbose
def restore(
    repo: Repo,
    snapshot: str,
    /,
    *paths: Annotated[Path, Parameter(name="PATH")],
    to: Path,
    overwrite: bool = False,
    password_file: PasswordFile = None,
    json: Json = False,
) -> int:
    """Restore a snapshot, or some of its paths.

    Parameters
    ----------
    snapshot
        An id, at least its first four characters, or latest.
    paths
        Paths within the snapshot, such as store/log.jsonl.
    to
        The folder to restore into.
    overwrite
        Replace files that exist.
    """
    from agentfootprint.report.terminal.progress import show_progress

    opened = open_archive(repo, password_file)
    with show_progress("Restoring") as progress:
        restored = opened.restore(snapshot, to, paths, overwrite=overwrite, progress=progress)
    _print_with_warnings(restored, json, restored.warnings)
    if restored.damaged:
        return Exit.NO
    return Exit.PARTIAL if restored.failed or restored.warnings else Exit.DONE


@archive.command(name="list")
@with_verbose
def list_snapshots(repo: Repo, /, *, password_file: PasswordFile = None, json: Json = False) -> int:
    """List the snapshots."""
    listing = open_archive(repo, password_file).list()
    _print_with_warnings(listing, json, listing.warnings)
    return Exit.PARTIAL if listing.warnings else Exit.DONE


@archive.command
@with_verbose
def ls(
    repo: Repo,
    snapshot: str,
    /,
    *paths: Annotated[Path, Parameter(name="PATH")],
    password_file: PasswordFile = None,
    json: Json = False,
) -> int:
    """List the files of a snapshot.

    Parameters
    ----------
    snapshot
        An id, at least its first four characters, or latest.
    paths
        Paths within the snapshot, to list only what restoring them would bring.
    """
    _print_with_warnings(open_archive(repo, password_file).ls(snapshot, paths), json)
    return Exit.DONE


@archive.command
@with_verbose
def verify(repo: Repo, /, *, password_file: PasswordFile = None, json: Json = False) -> int:
    """Read everything back, and name the files that any damage affects."""
    from agentfootprint.report.terminal.progress import show_progress

    opened = open_archive(repo, password_file)
    with show_progress("Verifying") as progress:
        verified = opened.verify(progress=progress)
    _print_with_warnings(verified, json)
    return Exit.DONE if verified.ok else Exit.NO


@archive.command
@with_verbose
def repair(repo: Repo, /, *, password_file: PasswordFile = None, json: Json = False) -> int:
    """Set damaged packs aside, and save what is sound in them. No snapshot is removed."""
    from agentfootprint.report.terminal.progress import show_progress

    opened = open_archive(repo, password_file)
    with show_progress("Repairing") as progress:
        repaired = opened.repair(progress=progress)
    _print_with_warnings(repaired, json)
    return Exit.DONE if repaired.ok else Exit.NO


@archive.command
@with_verbose
def forget(
    repo: Repo,
    /,
    *snapshots: Annotated[str, Parameter(name="SNAPSHOT")],
    keep_last: int | None = None,
    keep_within: str | None = None,
    keep_size: str | None = None,
    forget_only_copies: bool = False,
    dry_run: bool = False,
    password_file: PasswordFile = None,
    json: Json = False,
) -> int:
    """Drop the named snapshots, or those that no rule keeps.

    Parameters
    ----------
    snapshots
        Ids. A named snapshot is dropped even if it is the only copy of its files.
    keep_last
        Keep this many of the newest whole snapshots, for each set of sources.
    keep_within
        Keep those made within this time, such as 90d.
    keep_size
        Keep the newest that together fit in this size, such as 10GB.
    forget_only_copies
        Let the rules drop snapshots whose sources were removed, which loses those files for good.
    dry_run
        Say what would be dropped.
    """
    forgotten = open_archive(repo, password_file).forget(
        snapshots,
        keep_last=keep_last,
        keep_within=None if keep_within is None else parse_duration(keep_within),
        keep_size=None if keep_size is None else parse_bytes(keep_size),
        forget_only_copies=forget_only_copies,
        dry_run=dry_run,
    )
    _print_with_warnings(forgotten, json)
    return Exit.DONE


@archive.command
@with_verbose
def prune(repo: Repo, /, *, password_file: PasswordFile = None, json: Json = False) -> int:
    """Delete the content that no snapshot needs."""
    from agentfootprint.report.terminal.progress import show_progress

    opened = open_archive(repo, password_file)
    with show_progress("Pruning") as progress:
        pruned = opened.prune(progress=progress)
    _print_with_warnings(pruned, json, pruned.warnings)
    return Exit.PARTIAL if pruned.warnings else Exit.DONE


def _print_with_warnings(result: "Result", json: bool, warnings: list[str] | None = None) -> None:
    from agentfootprint.report.terminal.archive import describe_archive_result
    from agentfootprint.report.terminal.console import print_result

    print_result(result, describe_archive_result(result), as_json=json)
    log_warnings(warnings or [])
