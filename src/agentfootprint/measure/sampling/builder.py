"""Building a footprint of estimates, in which what a sample cannot tell is None."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agentfootprint.core.units import format_bytes
from agentfootprint.measure import footprint as result
from agentfootprint.measure.counters.fingerprints import Fingerprints
from agentfootprint.measure.findings import diagnose
from agentfootprint.measure.footprint_builder import (
    FEWEST_OUTLINE_ROWS,
    parameters_of,
    problems_in,
    undecoded_in,
    versions,
)
from agentfootprint.measure.metrics.ledger import Ledger, totals
from agentfootprint.measure.sampling.breakdown import EstimatedBreakdowns
from agentfootprint.measure.sampling.findings import (
    SampledEvidence,
    bytes_by_kind,
    hedged,
    with_intervals,
)
from agentfootprint.measure.sampling.intervals import around, margin
from agentfootprint.measure.sampling.projection import Projection, Projector, drawn_sessions
from agentfootprint.measure.sampling.runs import GROUPS, Reading, Run
from agentfootprint.measure.settings import OUTLINE_BY, ScanSettings
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.inventory import Inventory

_FEWEST_DRAWS_OF_A_SESSION = 5
_FAR_APART = "a sample cannot see copies that lie far apart"
_UNAVAILABLE = {
    "duplication.raw": _FAR_APART,
    "duplication.stream": _FAR_APART,
    "duplication.content": _FAR_APART,
    "content": _FAR_APART,
    "compressibility": _FAR_APART,
    "repeats": _FAR_APART,
    "echo": "a sample cannot count every copy of an input",
    "growth": "a sample does not follow the largest conversation from start to end",
    "reconstructability": "a sample does not read whole conversations",
}
_NO_PROOF = "A sample cannot show that a store holds no credentials, or no damage."
_SOME_FILES = "Commands and sentences that name files name only those that the sample read."


class EstimateBuilder:
    """Works out each estimate, and its interval.

    Args:
        own_strata: The files whose draws stand for no other file.
    """

    def __init__(
        self,
        inventory: Inventory,
        readings: Sequence[Reading],
        own_strata: set[str],
        settings: ScanSettings,
        is_artifact: Callable[[File], bool],
    ) -> None:
        self._inventory, self._readings, self._settings = inventory, readings, settings
        projector = Projector(readings, inventory.files, settings, is_artifact)
        self._runs = projector.runs
        self._ledgers: list[Ledger] = []
        self._kinds: list[Counter[str]] = []
        self._figures: list[Counter[str]] = []
        for group in range(GROUPS):
            projection = projector.project(group)
            self._ledgers.append(projection.ledger)
            self._kinds.append(bytes_by_kind(projection))
            self._figures.append(_figures(projection))
        self._whole = projector.project(GROUPS)
        self._one_draw = max(map(_bytes_of_a_draw, self._runs), default=0)
        pooled = {name for run in self._runs if run.draws for name in run.stored} - own_strata
        read = {name for run in self._runs if not run.server for name in run.stored} - pooled
        self._stand_alone = {database.name for database in self._whole.tally.databases} | {
            file.name
            for whole in with_sidecars(inventory.files)
            if whole.name in read or not whole.size
            for file in (whole.file, *whole.sidecars)
        }
        self._unavailable = dict(_UNAVAILABLE)

    def footprint(self, sources: list[str], seed: int) -> result.Footprint:
        settings, whole = self._settings, self._whole
        problems = problems_in(self._inventory, whole.tally)
        evidence = SampledEvidence(whole)
        diagnosis = diagnose(evidence, was_read_whole=False)
        if diagnosis.healthy is None:
            self._unavailable["healthy"] = "the sample shows no waste, but " + _FAR_APART
        is_countable = all(reading.is_countable for reading in self._readings)
        if not is_countable:
            self._unavailable["records"] = "compressed files were not read to their end"
        findings = with_intervals(diagnosis.findings, evidence, self._kinds, self._one_draw)
        summary = diagnosis.summary and hedged(diagnosis.summary)
        channels = result.Channels(**totals(whole.ledger, lambda cell: cell.channel))
        breakdowns = self._breakdowns()
        outline_by = OUTLINE_BY if settings.outline else ()
        return result.Footprint(
            sources=sources,
            complete=not problems,
            files=len(self._inventory.files),
            records=whole.records if is_countable else None,
            tools=[
                tool for tool, _ in totals(whole.ledger, lambda c: c.tool).most_common() if tool
            ],
            bytes=self._bytes(channels),
            channels=channels,
            duplication=result.Duplication(),
            content=None,
            echo=result.Echo(),
            compressibility=result.Compressibility(None, settings.level),
            breakdown=breakdowns.by(settings.by, settings.top),
            outline=breakdowns.by(outline_by, max(settings.top, FEWEST_OUTLINE_ROWS)),
            findings=findings,
            healthy=diagnosis.healthy,
            summary=findings[0].evidence if diagnosis.healthy is False else summary,
            undecoded=undecoded_in(whole.tally),
            databases=self._databases(),
            sample=self._sample(seed, is_countable=is_countable),
            unavailable=self._unavailable,
            warnings=problems,
            parameters=parameters_of(settings) | {"mode": "sample", "seed": seed},
            versions=versions(),
        )

    def _breakdowns(self) -> EstimatedBreakdowns:
        seldom_drawn = {
            session
            for session, draws in drawn_sessions(self._runs).items()
            if session[0] and 0 < draws < _FEWEST_DRAWS_OF_A_SESSION
        }
        ledgers = [*self._ledgers, self._whole.ledger]
        doubts = dict.fromkeys(self._stand_alone, 0.0) | {
            name: sizes[GROUPS].doubt
            for reading in self._readings
            for name, sizes in reading.databases.items()
            if name in self._stand_alone
        }
        files = self._inventory.files
        return EstimatedBreakdowns(ledgers, files, doubts, seldom_drawn, self._one_draw)

    def _bytes(self, channels: result.Channels) -> result.Bytes:
        files, figures = self._inventory.files, _figures(self._whole)
        total, servers = self._whole.ledger.total(), self._whole.tally.databases
        if servers:
            self._unavailable["bytes.free"] = "a server's free space is not counted in it"
        sidecars = [sidecar for whole in with_sidecars(files) for sidecar in whole.sidecars]
        return result.Bytes(
            total=total,
            allocated=sum(file.allocated for file in files) + sum(s.on_disk for s in servers),
            artifacts=channels.artifacts,
            residue=total - channels.artifacts,
            excluded=self._inventory.excluded_bytes,
            free=figures["bytes.free"],
            holes=figures["bytes.holes"],
            wal=sum(file.size for file in sidecars if file.name.endswith("-wal")),
            added=total,
        )

    def _databases(self) -> list[result.Database]:
        """Only the sizes that the servers know."""

        def on_disk_only(database: result.Database) -> result.Database:
            tables = list(map(on_disk_only, database.tables))
            return replace(database, logical=None, stored=None, rows=None, tables=tables)

        if databases := self._whole.tally.databases:
            self._unavailable["databases.rows"] = "a sample does not read every row"
        return list(map(on_disk_only, databases))

    def _sample(self, seed: int, *, is_countable: bool) -> result.Sample:
        total, intervals = self._whole.ledger.total(), {}
        for name, estimate in _figures(self._whole).items():
            reach = margin([figures[name] for figures in self._figures])
            if name == "records":
                reach += max(map(_records_of_a_draw, self._runs), default=0)
                # Draws by bytes seldom find small records, so a count errs more on the low side.
                interval = around(estimate, reach, reach * (1 + reach / max(estimate, 1)))
            else:
                reach += self._one_draw * name.startswith("channels.")
                interval = around(estimate, reach, reach, total)
            if interval:
                intervals[name] = interval
        if not is_countable:
            intervals.pop("records", None)
        content = Fingerprints()
        for run in self._runs:
            content.merge(run.tally.content)
        unique, _ = content.unique()
        return result.Sample(
            seed=seed,
            runs=len(self._runs),
            bytes=sum(map(_decoded_bytes, self._runs)),
            intervals=intervals,
            content_duplication=content.total / unique if unique else None,
            notes=self._notes(),
        )

    def _notes(self) -> list[str]:
        notes = [note for reading in self._readings for note in reading.notes]
        if any(file.name not in self._stand_alone for file in self._inventory.files):
            notes.append(_SOME_FILES)
        if "session" in self._settings.dimensions:
            least = format_bytes(_FEWEST_DRAWS_OF_A_SESSION * self._one_draw)
            notes.append(f"Most sessions of under {least} are too small for this sample to name.")
        return list(dict.fromkeys([*notes, _NO_PROOF]))


def _figures(projection: Projection) -> Counter[str]:
    """The estimates that are in no breakdown or finding, by their place in the result."""
    channels = totals(projection.ledger, lambda cell: cell.channel)
    estimated = [name for name in result.Channels.__struct_fields__ if name != "artifacts"]
    return Counter(
        {
            "records": projection.records,
            "bytes.free": sum(pages.free for pages in projection.tally.pages.values()),
            "bytes.holes": sum(projection.tally.holes.values()),
            **{f"channels.{name}": channels[name] for name in estimated},
        }
    )


def _bytes_of_a_draw(run: Run) -> float:
    return run.weight * sum(run.stored.values()) / len(run.draws) if run.draws else 0


def _records_of_a_draw(run: Run) -> float:
    return run.weight * run.tally.records.total() / len(run.draws) if run.draws else 0


def _decoded_bytes(run: Run) -> int:
    gaps = run.tally.gaps.bytes
    skipped = sum(size for key, size in gaps.items() if key.reason == "limit" and not key.path)
    return max(run.tally.record_bytes.total() - skipped, 0)
