"""Searching stores and archives."""

import logging
import os
from collections.abc import Iterable

from agentfootprint.archive.api import Archive, repository_of
from agentfootprint.archive.storage.repository import is_archive
from agentfootprint.archive.tree import SnapshotTree
from agentfootprint.core.errors import UsageError
from agentfootprint.core.executors.workers import Workers
from agentfootprint.core.units import plural
from agentfootprint.measure.engine.execute import ScanProgress
from agentfootprint.measure.search.execute import execute
from agentfootprint.measure.search.patterns import Query
from agentfootprint.measure.search.plan import plan_stores
from agentfootprint.measure.search.results import Found
from agentfootprint.measure.search.tasks import SETTINGS
from agentfootprint.shrink.finding.archives import ArchivePlanner
from agentfootprint.sources.files.tree import StrPath, Tree
from agentfootprint.sources.servers.server import Server
from agentfootprint.sources.stores import open_stores

_log = logging.getLogger(__name__)


def find(
    stores: StrPath | Tree | Archive | Iterable[StrPath | Tree | Archive],
    *,
    text: str | Iterable[str] | None = None,
    regex: str | None = None,
    credentials: bool = False,
    ignore_case: bool = False,
    show_content: bool = False,
    jobs: int | None = None,
    isolate: bool = True,
    progress: ScanProgress | None = None,
) -> Found:
    """Search stores through every encoding. Give one of `text`, `regex` and `credentials`.

    Nothing is changed. No match proves nothing unless the result is `complete`.

    Args:
        stores: Anything that `scan` reads, and archives. Give an encrypted one as an `Archive`.
        text: A text to find as it is, or several.
        regex: A regular expression in Python's syntax, in which ^ and $ match at each line.
        credentials: Find API keys and tokens, of the kinds that `scan` reports.
        ignore_case: Take upper and lower case for the same.
        show_content: Include the text around the first few occurrences, with credentials masked.
        jobs: How many worker processes to use. One for each core by default.
        isolate: As for `scan`.
        progress: Called with the bytes read so far and the bytes to read.
    """
    query = Query(
        texts=(text,) if isinstance(text, str) else tuple(text or ()),
        regex=regex,
        credentials=credentials,
        ignore_case=ignore_case,
        show_content=show_content,
    )
    query.pattern()  # A bad one is refused before anything is read.
    given = [stores] if isinstance(stores, str | os.PathLike | Tree | Archive) else list(stores)
    if not given:
        raise UsageError("Name at least one store to search.")
    if jobs is not None and jobs < 1:
        raise UsageError("The number of jobs must be at least 1.")
    live: dict[str, Tree | Server] = {}
    archives: list[Archive | SnapshotTree] = []
    for store in given:
        if isinstance(store, Archive | SnapshotTree):
            archives.append(store)
        elif not isinstance(store, Tree) and is_archive(store):
            archives.append(Archive(store))
        else:
            live |= open_stores([store])
    _log.info("Listing what is in %s.", plural(len(given), "store"))
    with Workers(jobs, isolate=isolate) as workers:
        plans = workers.here().submit(plan_stores, live, SETTINGS).result() if live else []
        for archive in archives:
            if isinstance(archive, Archive):
                ArchivePlanner(repository_of(archive), plans, SETTINGS).add_everything()
            else:
                ArchivePlanner(archive.repository, plans, SETTINGS).add_snapshot(archive.id)
        _log.info("Searching, as %s.", plural(sum(len(plan.tasks) for plan in plans), "task"))
        return execute(plans, query, SETTINGS.limits, workers, progress)
