"""The conversations of any store, where an archive's are those of the sessions pruned into it."""

from collections.abc import Callable, Iterable
from itertools import dropwhile, takewhile

from agentfootprint.archive.api import Archive, repository_of
from agentfootprint.archive.storage.repository import Repository, is_archive
from agentfootprint.archive.tree import SnapshotTree
from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.measure.conversations import rebuild
from agentfootprint.measure.conversations.rebuild import History
from agentfootprint.shrink.history.files import PieceTree
from agentfootprint.shrink.history.rows import loose_rows
from agentfootprint.shrink.keeping.kept import Kept, kept_in
from agentfootprint.shrink.keeping.manifest import KeptSession, Piece
from agentfootprint.shrink.removal import SessionKey
from agentfootprint.shrink.results import shown
from agentfootprint.sources.files.tree import StrPath, Tree
from agentfootprint.sources.in_order import LooseRows
from agentfootprint.sources.inventory import take_inventory
from agentfootprint.sources.records import Limits

_Copies = list[tuple[Kept, KeptSession]]
"""A session's copies, newest first."""


def read_history(
    store: StrPath | Tree | Archive,
    *,
    session: str | None = None,
    step: int | None = None,
    isolate: bool = True,
) -> History:
    """Rebuild a store's conversations from its bytes alone.

    Args:
        store: A file, a folder, or anything else that `scan` reads. Of an archive, the sessions
            that prunes put there are read. Give an encrypted one as an `Archive`.
        session: Only this conversation or thread.
        step: Only what the model was given for its reply of this number, counting from 1.
        isolate: As for `scan`.
    """
    if not isinstance(store, Tree | Archive) and is_archive(store):
        store = Archive(store)
    if isinstance(store, Archive):
        history = _read_archive(repository_of(store), session)
    elif isinstance(store, SnapshotTree) and store.repository.head(store.id).made_by == "prune":
        history = _read_archive(store.repository, session, store.id)
    else:
        return rebuild.read_history(store, session=session, step=step, isolate=isolate)
    return rebuild.input_of_step(history, step)


def _read_archive(repository: Repository, name: str | None, snapshot: str | None = None) -> History:
    """With `snapshot`, only that one's sessions are read, as they were when it was made."""
    damage: list[str] = []
    stores: dict[str, dict[SessionKey, _Copies]] = {}
    newest_first = kept_in(repository, None, damage, made_by="prune")
    for kept in dropwhile(lambda each: snapshot not in (None, each.id), newest_first):
        for record in kept.sessions:
            key = SessionKey(record.tool, record.home, record.id)
            stores.setdefault(kept.store, {}).setdefault(key, []).append((kept, record))

    def is_wanted(copies: _Copies) -> bool:
        return snapshot in (None, copies[0][0].id) and (name is None or _may_hold(copies, name))

    found = [
        read_copies(chosen) for each in stores.values() if (chosen := _chosen(each, is_wanted))
    ]
    if not found:
        lacks = "pruned session" if name is None else f"session {name!r}"
        if damage:
            raise DamageError(f"What can be read of the archive has no {lacks}. {damage[0]}")
        raise UsageError(
            f"{'That snapshot' if snapshot else 'The archive'} has no {lacks}. "
            "`agentfootprint sessions` lists an archive's sessions, "
            "and --snapshot reads the files of an `archive add`."
        )
    history = History(
        conversations=[each for part in found for each in part.conversations],
        steps=sum(part.steps for part in found),
        warnings=[*damage, *(each for part in found for each in part.warnings)],
        complete=not damage and all(part.complete for part in found),
    )
    return history if name is None else _only(history, name)


def _chosen(
    sessions: dict[SessionKey, _Copies], is_wanted: Callable[[_Copies], bool]
) -> list[_Copies]:
    """The wanted sessions of one store, and those that they need."""
    keys = [key for key, copies in sessions.items() if is_wanted(copies)]
    seen = set(keys)
    for key in keys:  # It grows as it is read.
        for _, record in sessions[key]:
            needed = {key._replace(id=each) for each in record.needs} & sessions.keys()
            keys += sorted(needed - seen)
            seen |= needed
    return [_latest_state(sessions[key]) for key in keys]


def _may_hold(copies: _Copies, name: str) -> bool:
    """A subgraph's name begins with its thread's id. An id of several columns ends in the name."""
    ids = {shown(each) for _, record in copies for each in (record.id, *record.includes)}
    return any(f"{name}/".startswith(f"{each}/") or each.endswith(f"/{name}") for each in ids)


def _latest_state(copies: _Copies) -> _Copies:
    """The copies that make up the session as it last was: the newest, and the trims before it."""
    at = 0
    while at + 1 < len(copies) and copies[at][1].is_remainder_of(copies[at + 1][1]):
        at += 1
    return [copies[at], *takewhile(lambda copy: copy[1].trim, copies[at + 1 :])]


def read_copies(sessions: Iterable[_Copies]) -> History:
    """Lines of index files are passed over, since they only repeat what transcripts hold."""
    files: list[tuple[Kept, Piece]] = []
    databases: list[LooseRows] = []
    for copies in sessions:
        pieces = [(kept, piece) for kept, record in reversed(copies) for piece in record.pieces]
        files += [(kept, piece) for kept, piece in pieces if piece.holder == "files"]
        databases += loose_rows(each for each in pieces if each[1].holder not in ("files", "lines"))
    inventory = take_inventory([PieceTree(files)])
    return rebuild.gather_conversations(inventory.files, databases, Limits())


def _only(history: History, name: str) -> History:
    labels = {conversation.session for conversation in history.conversations}
    # `sessions` gives an id of several columns whole, where a reader gives only the last.
    shortened = (label for label in sorted(labels) if name.endswith(f"/{label}"))
    label = name if name in labels else next(shortened, name)
    return rebuild.only_session(history, label)
