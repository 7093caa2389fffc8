"""The archive's results, as lines of text."""

from collections.abc import Iterator, Sequence

from agentfootprint.archive import results
from agentfootprint.core.units import format_bytes, format_ratio, plural

_MOST_LISTED = 20


def describe(result: results.Result) -> Iterator[str]:
    match result:
        case results.Added():
            yield from _added(result)
        case results.Listing():
            yield from _listing(result)
        case results.Restored():
            size = format_bytes(result.bytes)
            yield f"Restored {plural(result.files, 'file')} ({size}) from {result.snapshot}."
            yield from _each("Logical copy", result.logical_copies)
            yield from (f"NOT restored: {note.path} ({note.reason})" for note in result.damaged)
        case results.Verified():
            scope = f"{plural(result.files, 'file')} in {plural(result.snapshots, 'snapshot')}"
            yield f"No damage in {scope}." if result.ok else f"Damage found, checking {scope}."
            yield from (f"  {problem}" for problem in result.damaged_objects)
            yield from (f"Affected: {f.path} in {f.snapshot}" for f in result.damaged_files)
        case results.Forgotten():
            verb = "Would forget" if result.dry_run else "Forgot"
            yield f"{verb} {plural(len(result.forgotten), 'snapshot')}; {len(result.kept):,} kept."
            yield from (f"  {snapshot}" for snapshot in result.forgotten)
            yield from _each("Kept as the only copy of its files", result.only_copies)
            if result.forgotten and not result.dry_run:
                yield "Run `agentfootprint archive prune` to free the space."
        case results.Pruned():
            packs = f"{result.deleted_packs:,} packs deleted, {result.rewritten_packs:,} rewritten"
            yield f"Freed {format_bytes(result.freed_bytes)}: {packs}."


def _added(added: results.Added) -> Iterator[str]:
    files = f"{plural(added.files, 'file')} ({format_bytes(added.bytes)})"
    if added.dry_run:
        yield f"Would archive {files}."
    elif added.snapshot is None:
        yield "No file is old enough, so no snapshot was made."
    elif added.stored_bytes:
        ratio = format_ratio(added.bytes / added.stored_bytes)
        yield f"Snapshot {added.snapshot}: {files} in {format_bytes(added.stored_bytes)} ({ratio})."
    else:
        yield f"Snapshot {added.snapshot}: {files}, all in the archive already."
    yield from _each("Being written, so stored as a logical copy", added.logical_copies)
    yield from _each("Left out", [f"{note.path} ({note.reason})" for note in added.left_out])
    if added.removed:
        verb = "Would remove" if added.dry_run else "Removed"
        yield f"{verb} {plural(len(added.removed), 'file')} ({format_bytes(added.removed_bytes)})."
        yield from (f"  {path}" for path in added.removed if added.dry_run)
    yield from _each("Not removed", [f"{note.path} ({note.reason})" for note in added.kept])


def _listing(listing: results.Listing) -> Iterator[str]:
    for info in listing.snapshots:
        notes = ["only copy"] * info.only_copy + ["has logical copies"] * bool(info.logical_copies)
        yield (
            f"{info.id}  {info.time.astimezone():%Y-%m-%d %H:%M}  {plural(info.files, 'file'):>12}"
            f"  {format_bytes(info.bytes):>8}  {', '.join(info.sources)}"
            + "".join(f"  [{note}]" for note in notes)
        )
    held = format_bytes(sum(info.bytes for info in listing.snapshots))
    stored = format_bytes(listing.stored_bytes) + ", encrypted" * listing.encrypted
    yield f"{plural(len(listing.snapshots), 'snapshot')} of {held} in all, stored in {stored}."


def _each(label: str, items: Sequence[str]) -> Iterator[str]:
    yield from (f"{label}: {item}" for item in items[:_MOST_LISTED])
    if len(items) > _MOST_LISTED:
        yield f"{label}: {len(items) - _MOST_LISTED:,} more, which --json lists."
