"""zstd frames whose size is known before they are opened."""

from agentfootprint.core.errors import DamageError
from agentfootprint.core.zstd import zstd

_WINDOW_LOG = 25  # A whole pack.


def compress(data: bytes | bytearray, level: int) -> bytes:
    option = zstd.CompressionParameter
    options: dict[int, int] = {
        option.compression_level: level,
        option.window_log: _WINDOW_LOG,
        option.enable_long_distance_matching: True,
    }
    return zstd.compress(data, options=options)


def decompress(frame: bytes, size: int, name: str) -> bytes:
    try:
        data = zstd.ZstdDecompressor().decompress(frame, max_length=size + 1)
    except (zstd.ZstdError, OverflowError):
        raise DamageError(f"{name} is damaged") from None
    if len(data) != size:
        raise DamageError(f"{name} is damaged")
    return data
