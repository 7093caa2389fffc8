"""Erasing sessions or credentials from stores and archives: plan, erase, search again, record.

Closing a file drops a process's SQLite locks on it. So call none of this in a process that has one
of the stores' SQLite databases open.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from agentfootprint.archive.api import Archive
from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.masking import mask_secrets
from agentfootprint.core.operands import StrPath
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.erasing.archives.plan import plan_archive_erasure
from agentfootprint.shrink.erasing.erasure import Chosen, Effect, Erasure
from agentfootprint.shrink.erasing.live import LiveErasure, is_by_id
from agentfootprint.shrink.erasing.receipt import Receipt
from agentfootprint.shrink.erasing.receipt_file import (
    continued,
    read_earlier,
    recall_findings,
    write_receipt,
)
from agentfootprint.shrink.erasing.searching import Sought, search_again, search_for_credentials
from agentfootprint.shrink.erasing.targets import Targets, choose, in_words, owner_in
from agentfootprint.shrink.plan import QUIET_FOR
from agentfootprint.shrink.recovery import recover_databases
from agentfootprint.shrink.results import cause_of, shown
from agentfootprint.shrink.selection import Selection

_NONE = Selection()
_CREDENTIALS = "credentials"
_OUT_OF_REACH = (
    "Backups, replicas, bucket versions and all other copies that were not named.",
    "The disk's own blocks, and the file system's snapshots and journal, until they are reused.",
    "What was sent to a model's provider or a tracing service, and what running programs hold.",
)


class ErasePlan:
    """What an erasure would do."""

    def __init__(self, targets: Targets, rule: str, receipt: Path | None, isolate: bool) -> None:
        self._targets, self._rule, self._file, self._isolate = targets, rule, receipt, isolate
        self._names = [*targets.stores, *targets.archives]
        self._earlier = read_earlier(receipt, self._names, rule) if receipt else None
        self._erasures: dict[str, Erasure] = {}
        self._live: list[LiveErasure] = []
        self._chosen: Chosen | None = None
        self._notes: list[str] = []
        self._warnings: list[str] = []
        self._foreseen: list[Effect] = []

    def _plan_sessions(
        self, selection: Selection, namespaces: Collection[str] | None, quiet_for: timedelta
    ) -> None:
        stores, earlier = self._targets.stores, self._earlier
        live = {name: LiveErasure(store, selection, quiet_for) for name, store in stores.items()}
        self._live = list(live.values())
        for each in self._live if earlier is None else ():
            each.refuse_doubts()
        known = set(earlier.sessions if earlier and not earlier.complete else ())
        self._chosen = choose(self._live, selection, namespaces, known)
        self._plan_archives(self._chosen)
        # A session that was pruned long ago has still left its traces in the live store.
        if archived := {s for each in self._foreseen for s in each.sessions} - self._chosen.ids:
            self._chosen = choose(self._live, selection, namespaces, known | archived)
            if namespaces is None:
                self._plan_archives(self._chosen)
        for each in self._live:
            each.reach(self._chosen)
        self._erasures |= live
        self._foreseen += (each.preview() for each in self._live)
        self._explain_choice(selection, namespaces)

    def _plan_archives(self, chosen: Chosen) -> None:
        for name, archive in self._targets.archives.items():
            self._erasures[name] = plan_archive_erasure(archive, chosen)
        self._foreseen = [each.preview() for each in self._erasures.values()]

    def _explain_choice(self, selection: Selection, namespaces: Collection[str] | None) -> None:
        known = {each for effect in self._foreseen for each in effect.sessions}
        known |= {shown(s.id) for each in self._live for s in (*each.chosen, *each.passed_over)}
        known.update(self._earlier.sessions if self._earlier else ())
        self._warnings += (
            f"There is no session {shown(mask_secrets(each))}. Check the id, unless an earlier run "
            "erased it."
            for each in selection.sessions
            if shown(each) not in known
        )
        is_unsure = namespaces is None and selection.where and not owner_in(selection)
        if is_unsure and any(each.has_namespaces for each in self._live):
            self._notes.append(
                "With several conditions, a --where value chooses no namespace of the store table. "
                "Name one with --namespace."
            )

    def _plan_credentials(self, quiet_for: timedelta) -> None:
        from agentfootprint.shrink.erasing.credentials.archives import ArchiveCredentialErasure
        from agentfootprint.shrink.erasing.credentials.plan import plan_credential_erasure

        for name, store in self._targets.stores.items():
            self._erasures[name] = plan_credential_erasure(store, quiet_for, isolate=self._isolate)
        for name, archive in self._targets.archives.items():
            self._erasures[name] = ArchiveCredentialErasure(archive, isolate=self._isolate)
        self._foreseen = [each.preview() for each in self._erasures.values()]

    def preview(self) -> Receipt:
        """The result of a dry run."""
        receipt = self._receipt(self._foreseen, _now())
        receipt.dry_run = True
        return receipt

    def apply(self, progress: Progress | None = None) -> Receipt:
        """Do it, and search again. Check `complete` in the result.

        Raises:
            FootprintError: The receipt cannot be written. Nothing has been erased then.
        """
        progress, started = progress or (lambda *_: None), _now()
        progress("Taking samples", 0, 1)
        erasures = self._erasures.values()
        samples = [text for each in erasures for text in each.samples()] if self._chosen else []
        if self._file:
            planned = continued(self._earlier, self._receipt(self._foreseen, started))
            try:
                write_receipt(self._file, planned)
            except FootprintError as error:
                raise FootprintError(f"{error} Nothing was erased.") from None
        receipt = self._receipt(list(self._erase(progress)), started)
        progress("Searching again", 0, 1)
        self._search(receipt, samples)
        recall_findings(self._earlier, receipt)
        receipt = continued(self._earlier, _without_repeats(receipt))
        receipt.finished, receipt.complete = _now(), not (receipt.left or receipt.failures)
        if self._file:
            try:
                write_receipt(self._file, receipt)
            except FootprintError as error:
                receipt.failures.append(f"{error} It still holds only the plan.")
                receipt.complete = False
        return receipt

    def _erase(self, progress: Progress) -> Iterator[Effect]:
        """Traces, then archives, then live sessions: what the selection goes by goes last."""
        traces = [each.remove_traces() for each in self._live]
        has_failed = any(effect.failures for effect in traces)
        goes_by_facts = self._chosen and not is_by_id(self._chosen.selection)
        for name, erasure in self._erasures.items():
            if has_failed and goes_by_facts and isinstance(erasure, LiveErasure):
                erasure.hold_back()
            try:
                effect = erasure.apply(progress)
            except (OSError, FootprintError) as error:
                effect = Effect(failures=[f"Could not erase from {name}: {cause_of(error)}."])
            has_failed |= bool(effect.failures) and name in self._targets.archives
            yield effect

    def _search(self, receipt: Receipt, samples: list[str]) -> None:
        targets = self._targets.searchable()
        if chosen := self._chosen:
            erased = {*map(shown, chosen.ids), *receipt.sessions}
            places = {place for each in self._live for place in each.places_that_stay()}
            sought = Sought(erased, set(map(shown, chosen.spared)), samples, places)
            search_again(targets, sought, receipt, self._file, isolate=self._isolate)
        else:
            search_for_credentials(targets, receipt, isolate=self._isolate)

    def _receipt(self, effects: Sequence[Effect], started: str) -> Receipt:
        receipt = Receipt(
            version=version("agentfootprint"),
            started=started,
            stores=self._names,
            selection=self._rule,
            before=sum(effect.before for effect in effects),
            after=sum(effect.after for effect in effects),
            room=max((effect.room for effect in effects), default=0),
            out_of_reach=list(_OUT_OF_REACH),
            notes=list(self._notes),
            warnings=list(self._warnings),
        )
        for name in _LISTS:
            getattr(receipt, name).extend(x for effect in effects for x in getattr(effect, name))
        return _without_repeats(receipt)


_LISTS = (
    *("sessions", "namespaces", "erased", "left"),
    *("out_of_reach", "notes", "warnings", "failures"),
)
"""The fields that a receipt gathers from the effects."""


def _without_repeats(receipt: Receipt) -> Receipt:
    for name in set(_LISTS) - {"erased"}:
        setattr(receipt, name, list(dict.fromkeys(getattr(receipt, name))))
    return receipt


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def plan_erase(
    stores: StrPath | Archive | Iterable[StrPath | Archive],
    selection: Selection = _NONE,
    *,
    credentials: bool = False,
    namespaces: Collection[str] | None = None,
    receipt: StrPath | None = None,
    quiet_for: timedelta = QUIET_FOR,
    recover: bool = False,
    isolate: bool = True,
) -> ErasePlan:
    """Plan to erase the selected sessions, or all stored keys, for good. Nothing is changed yet.

    Args:
        stores: Files, folders, PostgreSQL URLs and archives. Give an encrypted one as an `Archive`.
        namespaces: Erase from LangGraph's `store` table the namespaces that have one of these as
            whole components. By default: the sessions' ids, and the value of a lone `where`.
        receipt: The file for the receipt. One that the same erasure wrote earlier is continued.
        quiet_for: A session that was written more recently is left.
        recover: As for `plan_prune`.
        isolate: As for `scan`. It applies to the search afterwards.
    """
    namespaces = [namespaces] if isinstance(namespaces, str) else namespaces
    if credentials == (not selection.is_empty or bool(namespaces)):
        raise UsageError(
            "Say what goes: either --credentials, or sessions with --session, --idle, --where or "
            "--max-size."
        )
    targets = Targets.of([stores] if isinstance(stores, str | os.PathLike | Archive) else stores)
    rule = _CREDENTIALS if credentials else in_words(selection, namespaces)
    plan = ErasePlan(targets, rule, None if receipt is None else Path(receipt), isolate)
    for store in targets.stores.values() if recover else ():
        recover_databases(store, of_any_tool=True)
    if credentials:
        plan._plan_credentials(quiet_for)
    else:
        plan._plan_sessions(selection, namespaces, quiet_for)
    return plan
