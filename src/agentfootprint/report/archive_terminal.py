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
            yield from (f"NOT restored: {note}" for note in _explained(result.damaged))
            yield from _each("NOT written", _explained(result.failed))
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
            freed, deleted = format_bytes(result.freed_bytes), plural(result.deleted_packs, "pack")
            yield f"Freed {freed}: {deleted} deleted, {result.rewritten_packs:,} rewritten."


def _added(added: results.Added) -> Iterator[str]:
    files = f"{plural(added.files, 'file')} ({format_bytes(added.bytes)})"
    if added.dry_run:
        yield f"Would archive {files}."
    elif added.snapshot is None:
        yield "No file is old enough, or may be archived, so no snapshot was made."
    elif added.stored_bytes:
        ratio = format_ratio(added.bytes / added.stored_bytes)
        yield f"Snapshot {added.snapshot}: {files} in {format_bytes(added.stored_bytes)} ({ratio})."
    else:
        known = ", all in the archive already" if added.bytes else ""
        yield f"Snapshot {added.snapshot}: {files}{known}."
    yield from _each("Being written, so stored as a logical copy", added.logical_copies)
    yield from _each("Left out", _explained(added.left_out))
    if added.removed:
        verb = "Would remove" if added.dry_run else "Removed"
        yield f"{verb} {plural(len(added.removed), 'file')} ({format_bytes(added.removed_bytes)})."
        yield from (f"  {path}" for path in added.removed if added.dry_run)
    yield from _each("Not removed", _explained(added.kept))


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


def _explained(notes: Sequence[results.Note]) -> list[str]:
    return [f"{note.path} ({note.reason})" for note in notes]


def _each(label: str, items: Sequence[str]) -> Iterator[str]:
    yield from (f"{label}: {item}" for item in items[:_MOST_LISTED])
    if len(items) > _MOST_LISTED:
        yield f"{label}: {len(items) - _MOST_LISTED:,} more, which --json lists."
