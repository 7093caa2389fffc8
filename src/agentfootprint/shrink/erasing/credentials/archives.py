"""Replacing the keys in an archive: each snapshot with one is laid out, changed and stored anew."""

from collections.abc import Iterable
from datetime import timedelta

from msgspec.structs import replace

from agentfootprint.archive.api import Archive, repository_of
from agentfootprint.archive.rewriting import Rewriter, rewriting, successors_in
from agentfootprint.core.errors import FootprintError
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.erasing.archives.checkout import Checkout
from agentfootprint.shrink.erasing.credentials.plan import ROTATE, CredentialErasure
from agentfootprint.shrink.erasing.erasure import Effect
from agentfootprint.shrink.erasing.searching import add_unsearched
from agentfootprint.shrink.finding.api import find
from agentfootprint.shrink.results import Left, cause_of

_HAS_MANIFEST = (
    "{} made this snapshot, and checks what it restores against the old content's hash. "
    "Restore it and erase the keys there, or forget the snapshot"
)


class ArchiveCredentialErasure:
    """The planned replacement of the keys in an archive's whole-file snapshots."""

    def __init__(self, archive: Archive, *, isolate: bool) -> None:
        self._repository, self._isolate = repository_of(archive), isolate
        self._keys: set[str] = set()
        self._snapshots: dict[str, str] = {}
        """Those that can be rewritten, each with its name for the user."""
        self._left: list[Left] = []
        found = find(archive, credentials=True, isolate=isolate)
        ids, replaced = self._repository.snapshot_ids(), successors_in(self._repository)
        for match in found.matches:
            snapshot = next((i for i in ids if i.startswith(match.snapshot or "-")), None)
            if snapshot is None:
                self._left.append(Left(match.place, "it belongs to no snapshot"))
            elif command := self._repository.head(snapshot).made_by:
                self._left.append(Left(match.place, _HAS_MANIFEST.format(command)))
            elif snapshot not in replaced:
                self._snapshots[snapshot] = f"{match.store}, snapshot {match.snapshot}"
        self._planned = self._go_through(None, lambda *_: None)
        add_unsearched(found, self._planned)

    def preview(self) -> Effect:
        return self._planned

    def samples(self) -> Iterable[str]:
        return self._keys

    def apply(self, progress: Progress) -> Effect:
        try:
            with rewriting(self._repository) as rewriter:
                effect = self._go_through(rewriter, progress)
                rewriter.finish()
        except (FootprintError, OSError) as error:
            failure = f"The archive may keep its keys: {cause_of(error)}."
            return Effect(left=list(self._left), notes=[ROTATE], failures=[failure])
        return effect

    def _go_through(self, rewriter: Rewriter | None, progress: Progress) -> Effect:
        """Work on each snapshot's files. Without a rewriter, only say what would come of it."""
        total = Effect(left=list(self._left), notes=[ROTATE])
        with Checkout(self._repository) as checkout:
            for done, (snapshot, name) in enumerate(self._snapshots.items()):
                progress("Replacing keys in snapshots", done, len(self._snapshots))
                roots = checkout.fill(self._repository.load(snapshot))
                erasure = CredentialErasure(roots, timedelta(0), isolate=self._isolate)
                self._keys.update(erasure.samples())
                effect = erasure.apply(lambda *_: None) if rewriter else erasure.preview()
                if rewriter and effect.erased:
                    rewriter.replace(snapshot, checkout.edits(rewriter))
                for erased in effect.erased:
                    place = f"{name}: {checkout.as_original(erased.place)}"
                    total.erased.append(replace(erased, place=place))
                for left in effect.left:
                    total.left.append(Left(f"{name}: {checkout.as_original(left.name)}", left.why))
                total.failures += (f"{name}: {checkout.as_original(f)}" for f in effect.failures)
        return total
