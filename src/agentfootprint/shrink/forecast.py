"""What a prune would give back once its archive is paid for. Nothing is changed or created."""

import random
from collections.abc import Generator, Sequence
from contextlib import closing

from agentfootprint.core.zstd import zstd
from agentfootprint.shrink.holders.kinds import Holders
from agentfootprint.shrink.removal import Removal
from agentfootprint.shrink.store import Store

SAMPLE_BYTES = 32 << 20
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 3,
    zstd.CompressionParameter.enable_long_distance_matching: 1,
    zstd.CompressionParameter.window_log: 25,
}
_ARCHIVE_TO_ZSTD = (0.8, 1.2)
"""The least and the most that an archive takes, for each byte that zstd makes of its content."""
UNSEEN_SHARING = 0.3
"""What may be left of the least, where content outside the sample can repeat that inside."""
_EMPTY_ARCHIVE, _EACH_PART = 1000, 100
_TOLERANCE = 0.07
"""It leaves some of the promised 10% to the plan's own estimate."""


def net_gain(frees: int, removals: Sequence[Removal], store: Store) -> int | None:
    """The bytes freed, less those of a new archive, if that can be told within 10%."""
    if not removals:
        return None
    return gain_within(frees, *archive_size(removals, store))


def gain_within(frees: int, least: float, most: float) -> int | None:
    """What is freed less an archive whose size lies in a range, unless that is too wide."""
    gain = frees - (least + most) / 2
    return round(gain) if gain > 0 and (most - least) / 2 <= _TOLERANCE * gain else None


def archive_size(removals: Sequence[Removal], store: Store) -> tuple[float, float]:
    """The least and the most, from compressing a sample of the sessions."""
    compressor, read, compressed = zstd.ZstdCompressor(options=_COMPRESSION), 0, 0
    is_whole = True
    with closing(Holders(store)) as holders, closing(_blocks(removals, holders)) as blocks:
        for block in blocks:
            if read >= SAMPLE_BYTES:
                is_whole = False
                break
            block = block[:SAMPLE_BYTES]
            read += len(block)
            compressed += len(compressor.compress(block))
    compressed += len(compressor.flush())
    least, most = (compressed * factor for factor in _ARCHIVE_TO_ZSTD)
    if not is_whole:
        scale = max(sum(removal.bytes for removal in removals) / read, 1)
        least, most = least * max(scale * UNSEEN_SHARING, 1), most * scale
    parts = sum(len(share.parts) for removal in removals for share in removal.shares)
    listing = _EMPTY_ARCHIVE + _EACH_PART * parts
    return least + listing, most + listing


def _blocks(removals: Sequence[Removal], holders: Holders) -> Generator[bytes, None, None]:
    for removal in random.Random(0).sample(removals, len(removals)):
        for share in removal.shares:
            for piece in holders[share.place].read(share):
                yield from piece.content()
