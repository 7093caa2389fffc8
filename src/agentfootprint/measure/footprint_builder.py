"""Building a footprint from a merged tally: the one place where counts become ratios."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from platform import python_version

import apsw
import msgspec

from agentfootprint.core.units import format_bytes
from agentfootprint.core.zstd import zstd
from agentfootprint.measure import footprint as result
from agentfootprint.measure.counters.keys import OTHERS, RecordGroup
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.engine.tasks import WINDOW_LOG
from agentfootprint.measure.findings import diagnose
from agentfootprint.measure.findings.evidence import Evidence
from agentfootprint.measure.findings.shapes import Shape
from agentfootprint.measure.metrics.breakdown import Breakdowns
from agentfootprint.measure.metrics.echo import Probes, summarise_echo
from agentfootprint.measure.metrics.growth import measure_growth
from agentfootprint.measure.metrics.ledger import settle, totals
from agentfootprint.measure.metrics.most_repeated import most_repeated
from agentfootprint.measure.metrics.session_labels import SessionLabels
from agentfootprint.measure.places.node import Node
from agentfootprint.measure.settings import OUTLINE_BY, ScanSettings
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.inventory import Inventory
from agentfootprint.sources.records import INVALID_JSON, Reason

_MOST_UNDECODED = 100
_MOST_WARNINGS = 20
FEWEST_OUTLINE_ROWS = 20
_QUICK = "a quick scan decodes nothing"


class FootprintBuilder:
    """Works out each metric, and remembers why any is unavailable."""

    def __init__(
        self,
        inventory: Inventory,
        tally: Tally,
        settings: ScanSettings,
        is_artifact: Callable[[File], bool],
    ) -> None:
        self._inventory, self._tally, self._settings = inventory, tally, settings
        self._ledger, self._counts = settle(with_sidecars(inventory.files), tally, is_artifact)
        self._unavailable: dict[str, str] = {}

    def footprint(
        self,
        sources: list[str],
        probes: Probes | None,
        reconstructability: result.Reconstructability,
        labels: SessionLabels | None = None,
    ) -> result.Footprint:
        tally, settings, ledger = self._tally, self._settings, self._ledger
        channels = result.Channels(**totals(ledger, lambda cell: cell.channel))
        problems = problems_in(self._inventory, tally)
        if reconstructability.score is None:
            self._missing("reconstructability", "its files are unreadable, or too large to sample")
        evidence = Evidence(self._inventory.files, tally, ledger)
        diagnosis = diagnose(evidence, was_read_whole=not problems)
        breakdowns = Breakdowns(ledger, self._counts, labels)
        outline_rows = max(settings.top, FEWEST_OUTLINE_ROWS)
        return result.Footprint(
            sources=sources,
            complete=not problems,
            files=len(self._inventory.files),
            records=None if settings.quick else tally.records.total(),
            tools=[tool for tool, _ in totals(ledger, lambda c: c.tool).most_common() if tool],
            bytes=self._bytes(channels),
            channels=channels,
            duplication=self._duplication(),
            content=self._content(),
            echo=self._echo(probes),
            compressibility=self._compressibility(),
            reconstructability=reconstructability,
            breakdown=breakdowns.by(settings.by, settings.top),
            outline=breakdowns.by(OUTLINE_BY, outline_rows) if settings.outline else [],
            growth=self._growth(evidence),
            findings=diagnosis.findings,
            healthy=diagnosis.healthy,
            summary=diagnosis.summary,
            repeats=most_repeated(tally, settings.top),
            undecoded=undecoded_in(tally),
            databases=tally.databases,
            unavailable=self._unavailable,
            warnings=problems + (labels.warnings if labels else []),
            parameters=parameters_of(settings),
            versions=versions(),
        )

    def _missing(self, metric: str, reason: str) -> None:
        empty = not self._ledger
        self._unavailable[metric] = (
            "no bytes are kept" if empty else _QUICK if self._settings.quick else reason
        )

    def _bytes(self, channels: result.Channels) -> result.Bytes:
        files, total = self._inventory.files, self._ledger.total()
        on_servers = sum(database.on_disk for database in self._tally.databases)
        on_servers_before = sum(
            each.on_disk - each.added for each in self._tally.databases if each.added is not None
        )
        if self._tally.databases:
            self._unavailable["bytes.free"] = "a server's free space is not counted in it"
        return result.Bytes(
            total=total,
            allocated=sum(file.allocated for file in files) + on_servers,
            artifacts=channels.artifacts,
            residue=total - channels.artifacts,
            excluded=self._inventory.excluded_bytes,
            free=sum(pages.free for pages in self._tally.pages.values()),
            holes=sum(self._tally.holes.values()),
            wal=sum(
                file.size
                for file in files
                if file.name.endswith("-wal") and file.name[:-4] in self._tally.pages
            ),
            added=total - self._inventory.baseline_bytes - on_servers_before,
        )

    def _duplication(self) -> result.Duplication:
        tally = self._tally
        ratios: dict[str, float | None] = {}
        errors = {}
        for level, chunks, reason in (
            ("raw", tally.raw, "no file's bytes were read"),
            ("stream", tally.stream, "no cell or line is over 64 bytes"),
            ("content", tally.content, "no string or binary value was found"),
        ):
            unique, error = chunks.unique()
            ratios[level] = chunks.total / unique if unique else None
            if not unique:
                self._missing(f"duplication.{level}", reason)
            if error:
                errors[level] = error
        # Encryption makes equal values differ, so finding no repeats would prove nothing.
        if self._mostly_opaque() and (ratios["content"] or 0) < 2:
            ratios["content"] = None
            self._missing("duplication.content", "most of the content is opaque")
        return result.Duplication(ratios["raw"], ratios["stream"], ratios["content"], errors)

    def _mostly_opaque(self) -> bool:
        return 2 * self._tally.content_bytes("opaque") > self._tally.content.total

    def _growth(self, evidence: Evidence) -> result.Growth | None:
        growing = (Shape.GROWING, Shape.DOUBLING, Shape.GROWING_TEXT)
        resaved: Counter[RecordGroup] = Counter()
        for found in evidence.repetitions:
            if found.shape in growing:
                resaved[found.node.group] += round(found.bytes)
        trusted = {
            group
            for group, root in evidence.roots.items()
            if 2 * (resaved[group] + _hidden_state(root)) >= root.bytes
        }
        growth = measure_growth(self._tally, evidence.total, resaved.keys(), trusted)
        if growth is None:
            self._missing("growth", "no conversation has enough records in order")
        return growth

    def _content(self) -> result.Content | None:
        tally = self._tally
        if self._settings.quick:
            self._missing("content", _QUICK)
            return None
        return result.Content(
            bytes=tally.content.total,
            unique=tally.content.unique()[0],
            structure=max(tally.record_bytes.total() - tally.content.total, 0),
            media=tally.content_bytes("media"),
            opaque=tally.content_bytes("opaque"),
        )

    def _echo(self, probes: Probes | None) -> result.Echo:
        if probes is None:
            self._unavailable["echo"] = "no inputs were given"
            return result.Echo()
        echo = summarise_echo(probes, self._tally.probe_counts)
        if self._mostly_opaque() and not echo.mean:
            self._missing("echo", "most of the content is opaque")
            return result.Echo(None, dict.fromkeys(probes))
        for name, copies in echo.files.items():
            if copies is None:
                self._unavailable[f"echo.files.{name}"] = "none of its text is unique to it"
        if echo.mean is None:
            self._unavailable["echo"] = "no input has text that is unique to it"
        return echo

    def _compressibility(self) -> result.Compressibility:
        read, compressed = self._tally.raw.total, self._tally.compressed_bytes
        if not read:
            self._missing("compressibility", "no file's bytes were read")
            return result.Compressibility(None, self._settings.level)
        return result.Compressibility(read / compressed, self._settings.level, compressed)


def undecoded_in(tally: Tally) -> list[result.Undecoded]:
    """The largest gaps, then the rest summed by reason."""
    sizes, counts = tally.gaps.bytes, tally.gaps.counts
    ranked = sorted(counts, key=lambda key: (-sizes[key], key))
    rows = [result.Undecoded(*key, sizes[key], counts[key]) for key in ranked]
    rest = rows[_MOST_UNDECODED:]
    del rows[_MOST_UNDECODED:]
    others: dict[tuple[Reason, str], list[result.Undecoded]] = defaultdict(list)
    for row in rest:
        detail = INVALID_JSON if row.detail == INVALID_JSON else "in other places"
        others[row.reason, detail].append(row)
    for (reason, detail), alike in sorted(others.items()):
        size, count = sum(row.bytes for row in alike), sum(row.count for row in alike)
        rows.append(result.Undecoded(reason, detail, OTHERS, "", "", size, count))
    return rows


def problems_in(inventory: Inventory, tally: Tally) -> list[str]:
    """A warning for each thing that makes the scan incomplete."""
    found = [f"Could not read {e.name}: {e.cause}." for e in inventory.unreadable]
    for key in sorted(tally.gaps.counts):
        where = f"{key.file}, table {key.table}" if key.table else key.file
        # Damage inside one value may be chance: any blob can begin as zlib data does.
        is_cut_off = key.reason == "damaged" and key.detail != INVALID_JSON and not key.path
        if key.reason == "unreadable" or is_cut_off:
            found.append(f"Could not read {where}: {key.detail}.")
        elif key.reason == "limit":
            size = tally.gaps.bytes[key]
            amount = f"{format_bytes(size)} in {where}" if size else f"Part of {where}"
            found.append(f"{amount} was not decoded, being past a limit: {key.detail}.")
    if len(found) > _MOST_WARNINGS:
        found[_MOST_WARNINGS:] = [f"{len(found) - _MOST_WARNINGS:,} more could not be read."]
    return found


def parameters_of(settings: ScanSettings) -> dict[str, int | float | str | list[str]]:
    limits = msgspec.structs.asdict(settings.limits)
    return {
        "mode": "quick" if settings.quick else "full",
        "time": settings.now,
        "by": list(settings.by),
        **({"tenant_key": settings.tenant_key} if "tenant" in settings.by else {}),
        "top": settings.top,
        "history": "sampled" if settings.sample_history else "whole",
        "zstd_level": settings.level,
        "zstd_window_log": WINDOW_LOG,
        "zstd_segment_bytes": settings.segment_bytes,
        "fingerprints": settings.fingerprints,
        **{f"limit_{name}": value for name, value in limits.items()},
    }


@cache
def versions() -> dict[str, str]:
    packages = ("agentfootprint", "fastcdc", "msgspec", "pyfastcdc", "xxhash")
    return {name: version(name) for name in packages} | {
        "python": python_version(),
        "sqlite": apsw.sqlite_lib_version(),
        "zstd": zstd.zstd_version,
    }


def _hidden_state(root: Node) -> int:
    """The bytes of encrypted state, which may be a history. Encrypted messages are only a log."""
    if root.group.channel != "state":
        return 0
    return sum(node.leaf_bytes["opaque"] for node in root.subtree())
