"""What to do about each kind of finding, where the tool's profile has nothing more exact."""

from agentfootprint.frameworks.commands import PRUNE_IDLE, SLIM
from agentfootprint.frameworks.profile import Remedy

_CHANGE_SAVING = "A change to the code that saves."
_CHANGE_BOTH = "A change to the code that saves and loads them."
_MEDIA_IN_FILES = Remedy(
    action="",
    cost="A change to the agent's code; the files must be kept as long as the records are.",
    prevention="Keep media in files, and store references to them.",
)
_RETENTION = Remedy(
    action="",
    cost="Older sessions are no longer at hand.",
    prevention="Decide how long sessions must be kept, and move the older ones out on a schedule.",
)
_REVOKE = "Revoke these keys."
_KEYS_FROM_ENVIRONMENT = "Give the agent its keys through its environment, and not in its state."
_OLD_KEYS_STOP = "Whatever else uses the old keys stops working."
_RULES_TOO = "If slim can remove more, its plan gives the price."

PRUNING = Remedy(
    "Move the sessions that have been idle for {idle} to an archive. It shows its plan, and asks.",
    "An archived session resumes only after agentfootprint restore.",
    PRUNE_IDLE,
)
"""What frees space now where a remedy only prevents growth, if a profile describes the sessions."""

# These are words and not commands: they remove files, so the user must choose which.
ARCHIVING = {
    "file": Remedy(
        "Archive finished sessions: "
        "agentfootprint archive add REPO PATH --older-than 30d --remove-source",
        "The tool cannot read a session again until it is restored.",
    ),
    "sqlite": Remedy(
        "Once the agent no longer uses this database, archive it: "
        "agentfootprint archive add REPO {store} --remove-source",
        "The agent cannot read it again until it is restored.",
    ),
}
"""The same for any other store, by what holds the bytes."""

NOT_HELPED_BY_ARCHIVING = frozenset(("git-snapshots", "near-size-limit", "opaque"))

GENERAL = {
    "history-resaved": Remedy(
        action="",
        cost="A change to the code that saves; reading then has to join the entries.",
        prevention="Save only the new entries at each step.",
    ),
    "text-resaved": Remedy(
        action="",
        cost="A change to the code that saves; reading then has to join the pieces.",
        prevention="Save only the new text at each step, or only the finished text.",
    ),
    "doubling-list": Remedy(
        action="",
        cost="A change to the agent's code. The lists that are saved keep their copies.",
        prevention="Find the step that returns the whole list to code that appends it, and return "
        "only the new entries.",
    ),
    "sliding-window": Remedy(
        action="",
        cost=_CHANGE_SAVING,
        prevention="Save each entry once, and only the window's bounds at each step.",
    ),
    "superseded-versions": Remedy(
        action="",
        cost=_CHANGE_SAVING,
        prevention="Keep the latest version, and only the changes for earlier ones.",
    ),
    "streaming-updates": Remedy(
        action="",
        cost="A change to the code that saves. Leave in place the rows that the tool replays.",
        prevention="Save a streamed record when it is complete, and not at every update.",
    ),
    "row-per-token": Remedy(
        action="",
        cost="A reply can no longer be replayed token by token.",
        prevention="Save a streamed text once, when it is complete, or in pieces of a second or "
        "more.",
    ),
    "search-indexes": Remedy(
        "Keep a copy, then drop the full-text indexes that no search uses. {reclaim}",
        "A change to the schema, and an index that is changed must be built again.",
        prevention="Keep one index. If it has its own copy of the text, point it at the existing "
        "table with FTS5's content= option.",
    ),
    "large-indexes": Remedy(
        "Drop the indexes that no query uses, and rebuild the others with REINDEX. {reclaim}",
        "A query that needed a dropped index becomes slow.",
        prevention="Index short keys, and not whole values.",
    ),
    "inline-media": _MEDIA_IN_FILES,
    "repeated-media": _MEDIA_IN_FILES,
    "numbers-as-text": Remedy(
        action="", cost=_CHANGE_BOTH, prevention="Store the numbers as one binary value."
    ),
    "bytes-as-text": Remedy(
        action="", cost=_CHANGE_BOTH, prevention="Store the bytes in a binary column or a file."
    ),
    "giant-record": Remedy(
        action="",
        cost="A change to the agent's code or settings.",
        prevention="Cap what one record may hold, and write larger values to files.",
    ),
    "largest-part": _RETENTION,
    "no-retention": _RETENTION,
    "forked-copies": Remedy(
        action="",
        cost="Each fork that is made costs another copy of its history.",
        prevention="Resume a session where there is no need to fork it.",
    ),
    "free-pages": Remedy(
        "Stop the agent, then pack the database. It shows its plan, and asks.",
        "Needs free space for up to twice the live data, and locks the database meanwhile. "
        f"{_RULES_TOO}",
        SLIM,
    ),
    "free-pages:implicit-rowids": Remedy(
        "Do not VACUUM this database: that may renumber rows to which a full-text index refers. "
        "New rows will fill the free pages.",
        "A change to the schema, and the index must be built again.",
        prevention="Give the indexed table an INTEGER PRIMARY KEY, which makes VACUUM safe.",
    ),
    "free-pages:postgres": Remedy(
        "Run VACUUM FULL on the table; a plain VACUUM seldom returns space to the disk.",
        "Needs free space for the live rows, and locks the table meanwhile.",
        prevention="Lower the table's autovacuum_vacuum_scale_factor, so that dead rows' space is "
        "reused sooner.",
    ),
    "free-pages:mongodb": Remedy(
        "Run the compact command on the collection, on each member of a replica set.",
        "Adds load while it runs, and may not return all of the space.",
        prevention="None is needed if the collection will grow again: it reuses the space.",
    ),
    "free-pages:mysql": Remedy(
        "Run OPTIMIZE TABLE on the table.",
        "Needs free space for the live rows, and locks the table briefly.",
        prevention="None is needed if the table will grow again: it reuses the space.",
    ),
    "large-wal": Remedy(
        "Stop the agent, then checkpoint the log. "
        "Never delete the -wal file: it holds committed data.",
        f"A reader that stays open keeps it from working. {_RULES_TOO}",
        SLIM,
        prevention="End long read transactions, and set PRAGMA journal_size_limit.",
    ),
    "git-snapshots": Remedy(
        "With the agent stopped, any tmp_pack_* files can go.",
        "The agent can no longer undo its edits.",
        prevention="Turn off the agent's file snapshots.",
    ),
    "orphans": Remedy(
        "Stop the tool, keep a copy, then delete these folders.", "None: nothing refers to them."
    ),
    "old-versions": Remedy(
        "Keep a copy, then run the tool's own cleanup of old versions.",
        "Earlier versions can no longer be restored.",
        prevention="Run that cleanup on a schedule.",
    ),
    "runaway-log": Remedy(
        action="",
        cost="Less detail when you debug.",
        prevention="Lower the log level, and rotate or expire old entries.",
    ),
    "constant-payload": Remedy(
        action="",
        cost="A change to the agent's code; the value must be kept as long as the records are.",
        prevention="Store the value once outside the records, and keep only its name or hash in "
        "them.",
    ),
    "same-value-twice": Remedy(
        action="",
        cost="An upgrade, or a change to the code that saves.",
        prevention="Store the value in one of the two places, or see whether a newer release does.",
    ),
    "near-size-limit": Remedy(
        action="",
        cost="A change to the agent's code.",
        prevention="Move large payloads to files or an object store, and keep references in the "
        "record.",
    ),
    "keys-never-expire": Remedy(
        "Give the keys of finished sessions a time to live, with EXPIRE.",
        "What expires is gone for good. A thread that loses only its older keys may not resume.",
        prevention="Set the ttl option of the saver or the session store.",
    ),
    "small-files": Remedy(
        action="",
        cost=_CHANGE_SAVING,
        prevention="Append a session's records to one file or database.",
    ),
    "credentials": Remedy(_REVOKE, _OLD_KEYS_STOP, prevention=_KEYS_FROM_ENVIRONMENT),
    "credentials:remnants": Remedy(
        f"{_REVOKE} SQLite keeps what was deleted until it is overwritten: to clear it, stop the "
        "agent and run VACUUM on the database.",
        "Whatever else uses the old keys stops working, and VACUUM needs room for a copy.",
        prevention=_KEYS_FROM_ENVIRONMENT,
    ),
    "credentials:implicit-rowids": Remedy(
        _REVOKE, _OLD_KEYS_STOP, prevention=_KEYS_FROM_ENVIRONMENT
    ),
    "opaque": Remedy(
        "If it is encrypted, scan a short run made without encryption, on test data.",
        "Encrypted records neither compress nor deduplicate, whatever they hold.",
    ),
}
