"""zstd frames whose size is known before they are opened."""

from concurrent.futures import CancelledError
from contextlib import suppress
from threading import Event

from agentfootprint.core.errors import DamageError
from agentfootprint.core.zstd import zstd

_WINDOW_LOG = 25  # A whole pack.
_BLOCK_BYTES = 1 << 17  # zstd's own. Working in such steps costs up to about 1% in size.

_THOROUGH_LEVEL, _FAST_LEVEL = 9, 3
_QUICK_AT_ANY_LEVEL = 16 << 20
_REPETITIVE_RATIO = 4  # Text that never repeats comes to a little over 3.


def compress_suitably(data: bytes | bytearray, cancelled: Event | None = None) -> tuple[int, bytes]:
    """Compress the data at a level that suits it, and give that level with the frame.

    On text that does not repeat, the thorough level takes five times as long and saves 6%. On
    repetitive data it is quick, and saves much more.
    """
    if len(data) > _QUICK_AT_ANY_LEVEL:
        frame = _frame(data, {zstd.CompressionParameter.compression_level: _FAST_LEVEL}, cancelled)
        if len(data) < _REPETITIVE_RATIO * len(frame):
            return _FAST_LEVEL, frame
    return _THOROUGH_LEVEL, compress(data, _THOROUGH_LEVEL, cancelled)


def compress(data: bytes | bytearray, level: int, cancelled: Event | None = None) -> bytes:
    """Compress the data as one frame, with matches at any distance."""
    option = zstd.CompressionParameter
    options: dict[int, int] = {
        option.compression_level: level,
        option.window_log: _WINDOW_LOG,
        option.enable_long_distance_matching: True,
    }
    return _frame(data, options, cancelled)


def _frame(data: bytes | bytearray, options: dict[int, int], cancelled: Event | None) -> bytes:
    """One zstd frame.

    At high levels a whole pack takes half a minute. So it works a block at a time, and raises
    CancelledError once `cancelled` is set.
    """
    compressor = zstd.ZstdCompressor(options=options)
    compressor.set_pledged_input_size(len(data))
    view, pieces = memoryview(data), []
    for start in range(0, len(data), _BLOCK_BYTES):
        if cancelled and cancelled.is_set():
            raise CancelledError
        pieces.append(compressor.compress(view[start : start + _BLOCK_BYTES]))
    pieces.append(compressor.flush())
    return b"".join(pieces)


def decompress(frame: bytes, size: int, name: str) -> bytes:
    """The `size` bytes in a frame. If it holds any other number, the object `name` is damaged."""
    try:
        data = zstd.ZstdDecompressor().decompress(frame, max_length=size + 1)
    except (zstd.ZstdError, OverflowError):
        raise DamageError(f"{name} is damaged") from None
    if len(data) != size:
        raise DamageError(f"{name} is damaged")
    return data


def decompress_until_damage(frame: bytes, limit: int) -> bytes:
    """As much as a damaged frame gives, up to about `limit` bytes. Any of it may be wrong."""
    decompressor, data = zstd.ZstdDecompressor(), bytearray()
    with suppress(zstd.ZstdError):
        while len(data) < limit and not decompressor.eof:
            # A call that fails gives nothing, so ask for little at a time.
            piece = decompressor.decompress(frame, max_length=1024)
            if not piece:
                break
            data += piece
            frame = b""
    return bytes(data)
