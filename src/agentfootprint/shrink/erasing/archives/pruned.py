"""A snapshot that `prune` made. Each session has pieces of its own there, so none is edited."""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from agentfootprint.archive.format.snapshot import SnapshotEntry
from agentfootprint.archive.rewriting import Rewriter
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.erasing.erasure import Effect
from agentfootprint.shrink.erasing.receipt import Erased
from agentfootprint.shrink.erasing.samples import samples_of, spread
from agentfootprint.shrink.history.read import read_copies
from agentfootprint.shrink.keeping.kept import Kept, packs_of
from agentfootprint.shrink.keeping.manifest import (
    MANIFEST_PATH,
    KeptSession,
    Manifest,
    encode_manifest,
)
from agentfootprint.shrink.removal import SessionKey

_SESSIONS_SAMPLED = 20


class PrunedSnapshot:
    """The sessions that one prune took."""

    def __init__(self, repository: Repository, snapshot_id: str, place: str) -> None:
        self._repository, self._id, self._place = repository, snapshot_id, place

    def _open(self) -> Kept:
        return Kept(self._repository, self._id, packs_of(self._repository))

    def sessions(self) -> list[Session]:
        return [
            Session(r.id, r.tool, r.home, r.last, r.metadata, set(r.needs), set(r.includes))
            for r in self._open().sessions
        ]

    def foresee(self, going: Collection[SessionKey], samples: set[str]) -> Effect:
        kept = self._open()
        records = _among(kept.sessions, going)
        for record in spread(records, _SESSIONS_SAMPLED):
            samples.update(_samples_of(kept, record))
        return self._effect(records)

    def erase(
        self, going: Collection[SessionKey], rewriter: Rewriter
    ) -> tuple[Effect, dict[bytes, SnapshotEntry | None]]:
        kept, entries = self._open(), self._repository.load(self._id).entries
        records = _among(kept.sessions, going)
        edits: dict[bytes, SnapshotEntry | None] = {
            piece.entry.encode(): None for record in records for piece in record.pieces
        }
        if len(records) == len(kept.sessions):
            edits[MANIFEST_PATH.encode()] = None
        elif records:
            edits |= manifest_without(kept, records, entries, rewriter)
        # A folder's name has its session's id in it.
        return self._effect(records), edits | dict.fromkeys(emptied_folders(entries, edits))

    def _effect(self, records: Sequence[KeptSession]) -> Effect:
        erased = [Erased(place=self._place, what="session", count=len(records))]
        return Effect(sessions=[each.id for each in records], erased=erased if records else [])


def _among(records: list[KeptSession], going: Collection[SessionKey]) -> list[KeptSession]:
    return [each for each in records if SessionKey(each.tool, each.home, each.id) in going]


def _samples_of(kept: Kept, record: KeptSession) -> list[str]:
    try:
        conversations = read_copies([[(kept, record)]]).conversations
    except (OSError, FootprintError):  # A damaged session can be erased all the same.
        return []
    return samples_of(message.content for each in conversations for message in each.turns)


def manifest_without(
    kept: Kept, records: Sequence[KeptSession], entries: list[SnapshotEntry], rewriter: Rewriter
) -> dict[bytes, SnapshotEntry]:
    """Store a snapshot's manifest without some of its records, and give the edit for it."""
    dropped = set(map(id, records))
    staying = [record for record in kept.sessions if id(record) not in dropped]
    old = next(entry for entry in entries if entry.path == MANIFEST_PATH.encode())
    lines = encode_manifest(Manifest(kept.command, kept.store, staying))
    return {old.path: rewriter.store(old, lines)}


def emptied_folders(
    entries: list[SnapshotEntry], edits: dict[bytes, SnapshotEntry | None]
) -> list[bytes]:
    """The folders in which no file is left after the edits."""
    files = (each for each in entries if each.kind != "folder" and edits.get(each.path, each))
    used = {folder for file in files for folder in PurePosixPath(file.relative).parents}
    folders = (entry for entry in entries if entry.kind == "folder")
    return [entry.path for entry in folders if PurePosixPath(entry.relative) not in used]
