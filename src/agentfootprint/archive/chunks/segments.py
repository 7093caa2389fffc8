"""Storing a segment of a file as chunks and a recipe, and reading it back."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from blake3 import blake3

from agentfootprint.archive.chunks.chunk_writer import ChunkWriter
from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.format import paging
from agentfootprint.archive.format.snapshot import (
    SEGMENT_BYTES,
    Run,
    Segment,
    SnapshotEntry,
    segment_count,
)
from agentfootprint.core.errors import DamageError

_SEGMENTS_AHEAD = 3  # A pack holds two, so the next is decompressed while this one is used.


class SegmentRecipe(msgspec.Struct, array_like=True):
    """How to make a segment: join the runs, then put back the page numbers of the chains.

    The order of the fields is part of the stored format.
    """

    runs: tuple[Run, ...]
    page_size: int
    chains: list[paging.Chain]


def write_segment(writer: ChunkWriter, data: bytes, index: int, page_size: int) -> Segment:
    """Store the segment at `index` in its file. `page_size` is 0 unless that is a database."""
    stored, chains = data, list[paging.Chain]()
    if page_size:
        offset = index * SEGMENT_BYTES
        stored, chains = paging.split(data, page_size, offset)
        # The split is used only once it is proved to give these very bytes back.
        if paging.join(stored, page_size, offset, chains) != data:
            stored, chains = data, []
    recipe = SegmentRecipe(writer.write(stored, "data"), page_size, chains)
    recipe_runs = writer.write(msgspec.msgpack.encode(recipe), "recipes")
    return Segment(blake3(data).digest(), recipe_runs)


def read_recipe(packs: Packs, segment: Segment) -> SegmentRecipe:
    """A segment's recipe. Raises DamageError if it is lost, or could not be followed."""
    try:
        recipe = msgspec.msgpack.decode(
            packs.join(segment.recipe, SEGMENT_BYTES), type=SegmentRecipe
        )
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise DamageError("a recipe is damaged") from None
    chunks = sum(count for _, _, count in recipe.runs)
    if chunks > SEGMENT_BYTES or not paging.fit(recipe.chains, recipe.page_size, SEGMENT_BYTES):
        raise DamageError("a recipe is damaged")
    return recipe


def read_segment(packs: Packs, entry: SnapshotEntry, index: int) -> bytes:
    """One segment of a file, checked against its hash. Raises DamageError if it is wrong."""
    if len(entry.segments) != segment_count(entry.size):
        raise DamageError("the listing is inconsistent")
    segment, offset = entry.segments[index], index * SEGMENT_BYTES
    recipe = read_recipe(packs, segment)
    stored = packs.join(recipe.runs, SEGMENT_BYTES)
    data = paging.join(stored, recipe.page_size, offset, recipe.chains)
    expected_size = min(SEGMENT_BYTES, entry.size - offset)
    if blake3(data).digest() != segment.hash or len(data) != expected_size:
        raise DamageError("its bytes do not match their hash")
    return data


def read_file(packs: Packs, entry: SnapshotEntry) -> Iterator[bytes]:
    """A file's bytes, one checked segment at a time."""
    for index in range(segment_count(entry.size)):
        for later in entry.segments[index + 1 : index + 1 + _SEGMENTS_AHEAD]:
            with suppress(DamageError):  # It is reported when that segment's turn comes.
                packs.load_ahead(read_recipe(packs, later).runs)
        yield read_segment(packs, entry, index)
