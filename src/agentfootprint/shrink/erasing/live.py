"""Erasing sessions from a store in use: a prune that keeps nothing, and then what that leaves.

The sessions go after their traces. So until nothing else is left to do, the same command selects
them again. Databases are scrubbed on every run, whether or not a session was found in them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.frameworks.sessions.parts import FilePart, LinesPart, RowsPart, Session
from agentfootprint.shrink.apply import Progress, Pruning, outcome_of
from agentfootprint.shrink.erasing import logs
from agentfootprint.shrink.erasing.erasure import Chosen, Effect
from agentfootprint.shrink.erasing.mentions import shared_with_others
from agentfootprint.shrink.erasing.receipt import Erased
from agentfootprint.shrink.erasing.samples import samples_of_sessions
from agentfootprint.shrink.erasing.scrubbing import scrub_database
from agentfootprint.shrink.erasing.tables import TraceTables, trace_tables
from agentfootprint.shrink.holders.kinds import Holders
from agentfootprint.shrink.plan import Plan, Request, make_plan
from agentfootprint.shrink.removal import Removal, key_of
from agentfootprint.shrink.results import Left, Outcome, cause_of, shown
from agentfootprint.shrink.selection import Selection
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import refuse_unknown_store, sessions_in, size_of

_POSTGRES = (
    "PostgreSQL keeps deleted rows as dead tuples until VACUUM FULL rewrites their tables, samples "
    "of them in its statistics until ANALYZE, and copies in its WAL, WAL archives and replicas."
)


class _Anywhere(Selection):
    """A selection whose sessions may be in only some of the stores, or in several."""

    def split(self, sessions: Iterable[Session]) -> tuple[list[Session], list[Session]]:
        return ([], []) if self.is_empty else super().split(sessions)

    def missing_ids(self, sessions: Sequence[Session]) -> list[str]:
        super().missing_ids(sessions)  # It refuses the id of a sub-agent.
        return []

    def refuse_ambiguous(self, chosen: Iterable[Session]) -> None:
        """`LiveErasure` does, since that depends on what the user named."""


class LiveErasure:
    """The `Erasure` of one server's database, or of some files and folders.

    It selects its own sessions. Call `reach` once those of all stores are known.
    """

    def __init__(self, store: Store, selection: Selection, quiet_for: timedelta) -> None:
        self.store, self._selection = store, selection
        catalog = sessions_in(store, only_named=True)
        anywhere = _Anywhere(**vars(selection))
        request = Request(store, anywhere, None, None, quiet_for, timedelta())
        if catalog.sessions or catalog.databases:
            self._plan = make_plan(request, catalog)
        else:
            self._plan = Plan(request, Holders(store), catalog, warnings=list(catalog.warnings))
            self._plan.before = size_of(self._plan.holders, catalog, None)
        undated = set(map(key_of, anywhere.split(catalog.sessions)[1]))
        keys = {removal.key for removal in self._plan.removals} | (self._plan.left.keys() - undated)
        self.chosen = [each for each in catalog.sessions if key_of(each) in keys]
        """Also those that must stay for now."""
        self.passed_over = [each for each in catalog.sessions if key_of(each) not in keys]
        self._tables = list(trace_tables(store))
        self._shared = shared_with_others(self._plan)
        self._traces_removed: Effect | None = None
        self.reach(Chosen(selection))

    @property
    def removals(self) -> list[Removal]:
        return self._plan.removals

    @property
    def has_namespaces(self) -> bool:
        return any(tables.has_namespaces for tables in self._tables)

    def places_that_stay(self) -> Iterator[str]:
        """The files and tables of the sessions that were not chosen, as a search names them."""
        for part in (part for session in self.passed_over for part in session.parts):
            if not isinstance(part, RowsPart):
                yield shown(str(part.path))
                continue
            # A search gives CompactSaver's whole values under the names of the stock tables.
            for table in (part.rule.table, part.rule.table.removeprefix("compact_")):
                if isinstance(part.database, Path):
                    yield shown(f"{part.database}, table {table}")
                else:
                    server, _, schema = part.database.rpartition("#")
                    yield from (f"{server}, table {name}" for name in (table, f"{schema}.{table}"))

    def refuse_doubts(self) -> None:
        """Refuse a store that nothing describes, and an id that could mean several sessions."""
        if not self._tables:
            refuse_unknown_store(self.store, self._plan.catalog)
        named = set(map(str, self.store.operands))
        homes = defaultdict(list)
        for session in self.chosen if self._selection.sessions else ():
            homes[session.id].append(session.home or session.tool)
        for session_id, places in homes.items():
            if len(places) > 1 and not named.issuperset(places):
                where = " and ".join(sorted(places))
                message = f"There is a session {session_id} in each of {where}."
                raise UsageError(shown(f"{message} Name each store that it is to be erased from."))

    def reach(self, chosen: Chosen) -> None:
        """Plan to erase the traces of these sessions, whichever store had them."""
        stuck = {
            name
            for session in self.chosen
            if key_of(session) in self._plan.left
            for name in (session.id, *session.includes)
        }
        ids = chosen.ids - chosen.spared - stuck
        self._traced = Chosen(chosen.selection, ids, namespaces=chosen.namespaces - stuck)
        has_names = bool(ids or self._traced.namespaces)
        self._rows = {each: each.count(self._traced) for each in self._tables if has_names}
        found = logs.logs_in(self.store, self._plan.catalog) if ids else []
        self._lines = +Counter({log: logs.count_lines(log, ids) for log in found})

    def preview(self) -> Effect:
        effect = self._effect(outcome_of(self._plan, self.removals, self._plan.left))
        for tables, counts in self._rows.items():
            _note_rows(effect, tables, counts)
        for log, count in self._lines.items():
            if why := logs.obstacle_to_rewriting(log):
                effect.left.append(Left(shown(str(log)), why))
            else:
                effect.erased.append(_erased(log, "line", count))
        effect.erased += (_erased(path, "file", 1) for path in self._shared.attachments)
        return effect

    def samples(self) -> Iterator[str]:
        yield from samples_of_sessions(self._plan)
        for tables in self._rows:
            yield from tables.samples(self._traced)

    def apply(self, progress: Progress) -> Effect:
        traces = self.remove_traces()
        effect = self._effect(Pruning(self._plan, progress).run())
        effect.erased += traces.erased
        effect.namespaces += traces.namespaces
        effect.left += traces.left
        effect.failures += traces.failures
        databases = self._sqlite_files()
        for done, path in enumerate(databases):
            progress("Scrubbing", done, len(databases))
            effect.left += (Left(shown(str(path)), why) for why in scrub_database(path))
        effect.after = size_of(self._plan.holders, self._plan.catalog, None)
        self._plan.holders.close()
        return effect

    def hold_back(self) -> None:
        """Leave the sessions, since without them the selection could not find the other copies."""
        why = "it goes last, and an earlier step failed. The same command will finish the job"
        self._plan.left |= {removal.key: why for removal in self.removals}
        self._plan.removals = []

    def remove_traces(self) -> Effect:
        """The first step of `apply`, which may be taken ahead of it."""
        if self._traces_removed is not None:
            return self._traces_removed
        effect = self._traces_removed = Effect()
        for path in self._shared.attachments:
            with _attempting(effect, path):
                path.unlink(missing_ok=True)
                effect.erased.append(_erased(path, "file", 1))
        for tables, counts in self._rows.items():
            with _attempting(effect, tables.name):
                _note_rows(effect, tables, tables.delete(self._traced) if counts else counts)
        for log, count in self._lines.items():
            with _attempting(effect, log):
                if why := logs.obstacle_to_rewriting(log):
                    effect.left.append(Left(shown(str(log)), why))
                else:
                    logs.remove_lines(log, self._traced.ids)
                    effect.erased.append(_erased(log, "line", count))
        return effect

    def _sqlite_files(self) -> list[Path]:
        if self.store.address:
            return []
        names = (*self._plan.catalog.databases, *(tables.name for tables in self._tables))
        return sorted(filter(self.store.holds, set(map(Path, names))))

    def _effect(self, outcome: Outcome) -> Effect:
        gone = Counter(outcome.sessions)
        stayed = {left.name for left in outcome.left}
        removals = [each for each in self.removals if gone[shown(each.session.id)]]
        unread = sorted(self._plan.catalog.unread)
        return Effect(
            before=outcome.before,
            after=outcome.after,
            room=outcome.room,
            sessions=outcome.sessions,
            erased=_parts_of(removals),
            left=[
                *outcome.left,
                *(each for each in self._shared.left if each.name not in stayed),
                *(Left(shown(place), "its sessions could not be listed") for place in unread),
            ],
            out_of_reach=[_POSTGRES] if self.store.address else [],
            notes=outcome.notes,
            warnings=outcome.warnings,
            failures=outcome.failures,
        )


def plan_copy_erasure(store: Store, chosen: Chosen) -> LiveErasure:
    """For a scratch copy of a store, such as an archive's snapshot, which no program is using."""
    found = chosen.among(sessions_in(store, only_named=True).sessions)
    erasure = LiveErasure(store, Selection([session.id for session in found]), timedelta())
    ids = {name for session in found for name in (session.id, *session.includes)}
    erasure.reach(Chosen(chosen.selection, chosen.ids | ids, chosen.spared, chosen.namespaces))
    return erasure


def is_by_id(selection: Selection) -> bool:
    """Whether it names its sessions with no need for their times or metadata."""
    return not (selection.where or selection.goes_by_time)


@contextmanager
def _attempting(effect: Effect, place: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, FootprintError) as error:
        effect.failures.append(shown(f"Could not erase from {place}: {cause_of(error)}."))


def _erased(place: Path | str, what: str, count: int) -> Erased:
    return Erased(place=shown(str(place)), what=what, count=count)


def _note_rows(effect: Effect, tables: TraceTables, counts: Counter[str]) -> None:
    effect.erased += (_erased(f"{tables.name}, table {t}", "row", n) for t, n in counts.items())
    effect.namespaces += sorted(tables.namespaces)


def _parts_of(removals: Iterable[Removal]) -> list[Erased]:
    """A file is counted under its folder, since its own name may tell what it held."""
    counts: Counter[tuple[Path | str, str]] = Counter()
    for removal in removals:
        for part in removal.session.parts:
            if isinstance(part, FilePart):
                counts[part.path.parent, "file"] += 1
            elif isinstance(part, LinesPart):
                counts[part.path, "line"] += part.count
            else:
                counts[f"{part.database}, table {part.rule.table}", "row"] += part.count
    return [_erased(place, what, count) for (place, what), count in counts.items() if count]
