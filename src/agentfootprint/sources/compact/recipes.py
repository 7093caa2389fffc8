"""Recipes: the stored form of a value, or of a shared piece of one.

A recipe is two columns. `refs` holds the digests of n pieces, and `body` holds n + 1 literals. The
value is the literals, with each piece's content between them.
"""

import threading
from collections.abc import Sequence

import msgspec
from blake3 import blake3

from agentfootprint.core.errors import DamageError
from agentfootprint.core.zstd import zstd

DIGEST_BYTES = 20

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_WORTH_COMPRESSING = range(256, 1 << 24)
_decode_literals = msgspec.msgpack.Decoder(list[bytes]).decode


class _PerThread(threading.local):
    """A thread's compressor. Making one takes about as long as compressing a message does."""

    def __init__(self) -> None:
        self.compressor = zstd.ZstdCompressor(1)


_this_thread = _PerThread()


def digest_of(content: bytes | memoryview) -> bytes:
    """The hash under which a piece is stored."""
    return blake3(content).digest(DIGEST_BYTES)


def digests_in(refs: object) -> list[bytes]:
    """The digests in a `refs` cell, which in a damaged SQLite file may be of any type."""
    if not isinstance(refs, bytes) or len(refs) % DIGEST_BYTES:
        raise DamageError("its references are not a list of digests")
    return [refs[at : at + DIGEST_BYTES] for at in range(0, len(refs), DIGEST_BYTES)]


def pack_literals(literals: Sequence[bytes], *, compress: bool = True) -> bytes:
    """The `body` cell that holds these literals."""
    body = msgspec.msgpack.encode(literals)
    if compress and len(body) in _WORTH_COMPRESSING:
        packed: bytes = _this_thread.compressor.compress(body, zstd.ZstdCompressor.FLUSH_FRAME)
        if len(packed) < 0.9 * len(body):  # A smaller gain does not repay each reading.
            return packed
    return body


def unpack_literals(body: bytes, most_bytes: int) -> list[bytes]:
    """The literals in a `body` cell.

    Decompression stops at `most_bytes`, so a body that holds more fails to decode and is refused.
    """
    try:
        if body[:4] == _ZSTD_MAGIC:
            limit = min(most_bytes, _WORTH_COMPRESSING.stop)  # Nothing longer is ever compressed.
            body = zstd.ZstdDecompressor().decompress(body, limit)
        return _decode_literals(body)
    except (zstd.ZstdError, ValueError, TypeError) as error:
        raise DamageError(f"its content cannot be decoded ({error})") from None
