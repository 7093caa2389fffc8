"""Running a search's tasks, and putting their notes into words."""

from collections import defaultdict
from functools import partial

from agentfootprint.core.executors.mapping import map_in_order
from agentfootprint.core.executors.workers import Workers
from agentfootprint.core.text import valid_text
from agentfootprint.measure.credentials.masked_names import mask_names
from agentfootprint.measure.engine.execute import ScanProgress
from agentfootprint.measure.engine.tasks import DatabaseSlice, WholeFiles
from agentfootprint.measure.search.notes import Notes, Spot
from agentfootprint.measure.search.patterns import Query
from agentfootprint.measure.search.plan import StorePlan
from agentfootprint.measure.search.records import Search
from agentfootprint.measure.search.results import Found, Match, Unsearched
from agentfootprint.measure.search.tasks import FileSearch, SearchTask
from agentfootprint.sources.records import Limits

_AHEAD_PER_WORKER = 16
_WORTH_PROCESSES = 32 << 20


def execute(
    plans: list[StorePlan],
    query: Query,
    limits: Limits,
    workers: Workers,
    progress: ScanProgress | None,
) -> Found:
    """Run the plans. A database's slices count only together, once all are sound."""
    tasks = [task for plan in plans for task in plan.tasks]
    done, work = 0, sum(task.size for task in tasks)

    def advance(task: SearchTask) -> None:
        nonlocal done
        done += task.size
        if progress:
            progress(done, work)

    executor = workers.executor(heavy=work > _WORTH_PROCESSES)
    run = partial(_run_task, query, limits)
    results = map_in_order(executor, run, tasks, _AHEAD_PER_WORKER * workers.count(), advance)
    for plan in plans:
        held = Notes()
        for task in plan.tasks:
            held.merge(next(results))
            if isinstance(task, FileSearch) and isinstance(piece := task.part, DatabaseSlice):
                if piece.part != piece.parts - 1:
                    continue
                if held.stale:  # Its slices may be of different moments: take one snapshot.
                    whole = FileSearch(WholeFiles([piece.database]), task.sessions)
                    held = executor.submit(run, whole).result()
            plan.notes.merge(held)
            held = Notes()
    _copy_to_same_files(plans)
    return mask_names(_in_words(plans, query))


def _run_task(query: Query, limits: Limits, task: SearchTask) -> Notes:
    search = Search(query, limits)
    task.run(search)
    return search.notes


def _copy_to_same_files(plans: list[StorePlan]) -> None:
    by_file: dict[tuple[str, int], Notes] = defaultdict(Notes)
    for number, plan in enumerate(plans):
        for (spot, session), hits in plan.notes.hits.items():
            if spot.area != "name":
                by_file[spot.file, number].add(spot, session, hits)
        for spot, reason, why in plan.notes.gaps:
            by_file[spot.file, number].add_gap(spot, reason, why)
        for original in filter(by_file.__contains__, plan.same_as):
            plan.notes.merge(by_file[original])


def _in_words(plans: list[StorePlan], query: Query) -> Found:
    found = Found()
    for plan in plans:
        for (spot, session), hits in sorted(plan.notes.hits.items(), key=lambda pair: pair[0][0]):
            found.matches.append(
                Match(
                    place=_place(plan, spot),
                    session=session,
                    count=hits.total,
                    store=plan.store,
                    file=spot.file,
                    table=spot.table,
                    snapshot=plan.snapshot,
                    area=spot.area,
                    texts=[at for at, text in enumerate(query.texts) if text in hits.labels],
                    credentials=sorted(hits.labels) if query.credentials else [],
                    excerpts=list(hits.excerpts),
                )
            )
        found.unsearched += [
            Unsearched(
                place=_place(plan, spot), reason=reason, why=valid_text(why), store=plan.store
            )
            for spot, reason, why in plan.notes.gaps
        ]
    found.complete = not found.unsearched
    return found


def _place(plan: StorePlan, spot: Spot) -> str:
    file = (plan.prefix + spot.file).removesuffix(", ")
    return ", ".join(filter(None, (file, spot.table and f"table {spot.table}", spot.part)))
