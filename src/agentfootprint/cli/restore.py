"""`agentfootprint restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from agentfootprint.cli.notices import log_failures, log_some_warnings, with_verbose
from agentfootprint.cli.passwords import PasswordFile, unlock_archive
from agentfootprint.core.errors import Exit, UsageError
from agentfootprint.core.operands import parse_operand
from agentfootprint.core.shell_words import path_word, quoted

if TYPE_CHECKING:
    from agentfootprint.cli.policy import Policy

NoPolicy = Annotated[
    bool, Parameter(help="Take nothing from pyproject.toml, or from its keys' variables.")
]


@with_verbose
def restore(
    *stores: Annotated[str, Parameter(name="STORE")],
    archive: str | None = None,
    session: list[str] | None = None,
    snapshot: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    no_policy: NoPolicy = False,
    password_file: PasswordFile = None,
    json: bool = False,
) -> int:
    """Put back what prune took, or undo a slim. Nothing newer is overwritten.

    The store and the archive may also come from the policy in pyproject.toml.

    Parameters
    ----------
    stores
        The store, as prune takes it.
    archive
        The archive that prune or slim was given.
    session
        The session with this id, and those that it needs. Repeat the flag for several.
    snapshot
        All that one prune or slim took: an id, at least its first four characters, or latest.
    dry_run
        Say what would be restored, and change nothing.
    yes
        Accepted as prune accepts it. A restore never asks.
    json
        Print one JSON document.
    """
    from agentfootprint.cli.policy import settle
    from agentfootprint.report.terminal.console import print_result
    from agentfootprint.report.terminal.progress import show_activity, show_steps
    from agentfootprint.report.terminal.sessions.outcome import describe_restored
    from agentfootprint.report.terminal.sessions.slimming import describe_undone
    from agentfootprint.shrink.api import plan_restore
    from agentfootprint.shrink.slimming.results import SlimOutcome

    flags = {"store": list(stores) or None, "archive": archive, "password_file": password_file}
    settled = settle(flags, use_policy=not no_policy, use_rules=False)
    policy = settled.policy
    if not policy.stores() or not policy.archive:
        raise UsageError(
            "Name the store, and the archive that prune or slim was given: --archive REPO."
        )
    opened = unlock_archive(policy.archive, policy.password_file)
    with show_activity("Comparing the archive with the store"):
        plan = plan_restore(policy.stores(), opened, session or (), snapshot, recover=not dry_run)
    with show_steps() as progress:
        outcome = plan.preview() if dry_run else plan.apply(progress)
    sources = (f"{label}: {text}" for label, text in settled.describe_sources("store", "archive"))
    lines = describe_restored(outcome)
    if isinstance(outcome, SlimOutcome):
        if outcome.failures:
            outcome.notes.append(_how_to_get_the_old_files(policy, outcome.snapshot))
        lines = describe_undone(outcome)
    print_result(outcome, [*lines, *sources], as_json=json)
    log_some_warnings(outcome.warnings)
    if json:  # The text has given each with its session.
        log_failures(outcome.failures)
    return Exit.PARTIAL if outcome.failures else Exit.DONE


def restore_command_line(policy: "Policy") -> str:
    """The command that restores to a policy's store, less what to restore. It has no password."""
    words = ["agentfootprint restore", *map(_word, policy.stores())]
    return " ".join([*words, "--archive", _word(policy.archive or ""), *_password_words(policy)])


def _how_to_get_the_old_files(policy: "Policy", snapshot: str | None) -> str:
    words = ["agentfootprint archive restore", _word(policy.archive or ""), f"{snapshot} files"]
    words += ["--to", f"before-slim-{snapshot}", *_password_words(policy)]
    return f"To get the old files beside the new: {' '.join(words)}"


def _password_words(policy: "Policy") -> list[str]:
    return ["--password-file", path_word(policy.password_file)] if policy.password_file else []


def _word(place: str) -> str:
    from agentfootprint.sources.servers.kinds import server_at

    operand = parse_operand(place)
    if not operand.is_address:
        return path_word(Path(place).expanduser())
    server = server_at(operand.reveal())
    return quoted(server.name if server else str(operand))
