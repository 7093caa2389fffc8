"""A snapshot that `slim` made: the whole files that it changed, and a manifest for undoing that.

Its files are erased like those of any snapshot. An edited file is no longer the original that an
undo must give, so its record leaves the manifest, and only `archive restore` gives it back.
"""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from agentfootprint.archive.format.snapshot import SnapshotEntry
from agentfootprint.archive.rewriting import Rewriter
from agentfootprint.core.operands import is_address
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.erasing.archives.pruned import emptied_folders, manifest_without
from agentfootprint.shrink.erasing.archives.whole_files import FilesSnapshot
from agentfootprint.shrink.erasing.erasure import Effect
from agentfootprint.shrink.erasing.receipt import Erased
from agentfootprint.shrink.keeping.kept import Kept, packs_of
from agentfootprint.shrink.keeping.manifest import MANIFEST_PATH, KeptSession
from agentfootprint.shrink.removal import SessionKey
from agentfootprint.shrink.slimming.undo import FOLDER
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES

_NO_UNDO = (
    "In {}, `restore --snapshot` no longer undoes the slim of a file or database that held an "
    "erased session. `archive restore` gives what is left of it."
)


class SlimSnapshot(FilesSnapshot):
    """The originals that one slim kept."""

    def _open(self) -> Kept:
        return Kept(self._repository, self._id, packs_of(self._repository))

    def _fill(self) -> list[Path]:
        store, snapshot = self._open().store, self._repository.load(self._id)
        if is_address(store):  # Its pieces are rows.
            return self._checkout.fill(snapshot, {})
        # A store that is one file lies there under its own name, beside its sidecars.
        own = {f"{FOLDER}/{Path(store).name}{suffix}" for suffix in ("", *SIDECAR_SUFFIXES)}
        is_one_file = any(e.relative in own for e in snapshot.entries if e.kind == "file")
        origin = Path(store).parent if is_one_file else store
        return self._checkout.fill(snapshot, {FOLDER.encode(): str(origin)})

    def sessions(self) -> list[Session]:
        """A part of a session does not tell its last activity, and the files have new times."""
        return [replace(session, last=None) for session in super().sessions()]

    def foresee(self, going: Collection[SessionKey], samples: set[str]) -> Effect:
        effect = super().foresee(going, samples)
        self._note_records(self._open(), going, effect)
        return effect

    def erase(
        self, going: Collection[SessionKey], rewriter: Rewriter
    ) -> tuple[Effect, dict[bytes, SnapshotEntry | None]]:
        effect, edits = super().erase(going, rewriter)
        kept, entries = self._open(), self._repository.load(self._id).entries
        for record in self._note_records(kept, going, effect):
            edits |= dict.fromkeys(piece.entry.encode() for piece in record.pieces)
        if not edits:
            return effect, edits
        ids = self._ids(going)
        spoiled = [r for r in kept.sessions if any(p.entry.encode() in edits for p in r.pieces)]
        for record in kept.sessions:
            record.includes = [each for each in record.includes if each not in ids]
        files = {entry.path for entry in entries if entry.kind == "file"} - {MANIFEST_PATH.encode()}
        if all(path in edits and edits[path] is None for path in files):
            edits[MANIFEST_PATH.encode()] = None
        else:
            edits |= manifest_without(kept, spoiled, entries, rewriter)
        return effect, edits | dict.fromkeys(emptied_folders(entries, edits))

    def _note_records(
        self, kept: Kept, going: Collection[SessionKey], effect: Effect
    ) -> list[KeptSession]:
        """Go by what the manifest says, where the files alone did not show a session.

        Gives the records that have nothing but such sessions in them.
        """
        unseen, wholly = self._ids(going) - set(effect.sessions), []
        for record in kept.sessions:
            if not (own := unseen.intersection(record.includes)):
                continue
            is_one_file = [piece.name for piece in record.pieces] == [record.id]
            is_own = len(own) == len(record.includes) and not is_address(kept.store)
            if is_own and is_one_file and record.pieces[0].holder in ("deleted", "rewritten"):
                wholly.append(record)
                effect.sessions += own
            else:
                why = f"it holds some of session {min(own)}, which cannot be told from the rest"
                effect.left.append(self._remaining(record.id, why))
        if wholly:
            effect.erased.append(Erased(place=self._place, what="file", count=len(wholly)))
        if effect.erased:
            effect.notes.append(_NO_UNDO.format(self._place))
        return wholly
