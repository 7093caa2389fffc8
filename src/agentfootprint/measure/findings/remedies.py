"""What to do about each kind of finding, where the tool's profile has nothing more exact."""

from agentfootprint.frameworks.profile import Remedy
from agentfootprint.frameworks.recognise import profiles

_ARCHIVE = (
    "archive finished sessions: "
    "agentfootprint archive add REPO PATH --older-than 30d --remove-source"
)
_RESTORE_FIRST = "The tool cannot read a session again until it is restored."

GENERAL = {
    "history-resaved": Remedy(
        f"Save only the new entries at each step. For what exists, {_ARCHIVE}",
        "A change to the code that saves; reading then has to join the entries.",
    ),
    "repeated-media": Remedy(
        f"Keep media in files and store references to them. For what exists, {_ARCHIVE}",
        _RESTORE_FIRST,
    ),
    "no-retention": Remedy(f"Keep only recent sessions at hand, and {_ARCHIVE}", _RESTORE_FIRST),
    "forked-copies": Remedy(f"Leave the forks as they are, and {_ARCHIVE}", _RESTORE_FIRST),
    "streaming-updates": Remedy(
        f"No setting turns this off. Do not delete rows that the tool replays; {_ARCHIVE}",
        _RESTORE_FIRST,
    ),
    "free-pages": Remedy(
        "Stop the agent, then run: sqlite3 DATABASE VACUUM",
        "Needs free space for up to twice the live data, and locks the database meanwhile.",
    ),
    "free-pages:postgres": Remedy(
        "Run VACUUM FULL on the table; a plain VACUUM seldom returns space to the disk.",
        "Needs free space for the live rows, and locks the table meanwhile.",
    ),
    "large-wal": Remedy(
        "Stop the agent, then run: sqlite3 DATABASE 'PRAGMA wal_checkpoint(TRUNCATE)'. "
        "Never delete the -wal file: it holds committed data.",
        "None. A reader that stays open keeps it from working.",
    ),
    "git-snapshots": Remedy(
        "Turn off the agent's file snapshots. With the agent stopped, tmp_pack_* files can go.",
        "The agent can no longer undo its edits.",
    ),
    "runaway-log": Remedy(
        "Lower the log level, and rotate the log with compression (logrotate: size, compress).",
        "Less detail when you debug.",
    ),
    "constant-payload": Remedy(
        "Store the value once outside the records, and keep only its name or hash in them.",
        "A change to the agent's code; the value must be kept as long as the records are.",
    ),
    "same-value-twice": Remedy(
        f"See whether a newer release stores it once. For what exists, {_ARCHIVE}", _RESTORE_FIRST
    ),
    "near-size-limit": Remedy(
        "Move large payloads to files or an object store, and keep references in the record.",
        "A change to the agent's code. It matters only on a back end with such a limit.",
    ),
    "small-files": Remedy(f"Pack the files: {_ARCHIVE}", _RESTORE_FIRST),
    "credentials": Remedy(
        "Revoke these keys, and give the agent new ones through its environment.",
        "Whatever else uses the old keys stops working.",
    ),
    "opaque": Remedy(
        "To see what it holds, scan a short run made without encryption, on test data.",
        "Encrypted records neither compress nor deduplicate, whatever they hold.",
    ),
}


def remedy_for(kind: str, tool: str, marks: list[str]) -> Remedy:
    own = profiles()[tool].remedies if tool else {}
    keys = [*(f"{kind}:{mark}" for mark in marks), kind]
    return next(table[key] for key in keys for table in (own, GENERAL) if key in table)
