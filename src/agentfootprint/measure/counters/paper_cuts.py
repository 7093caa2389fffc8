"""The paper's cut points, which `duplication.stream` needs in order to compare with the paper's.

They are those of the `fastcdc` package, version 1.7.0. Where it has no wheel and finds no compiler,
it installs as plain Python, which is far too slow. There the same points are computed with NumPy.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentfootprint.core.chunking import Chunker

AVERAGE_CHUNK_BYTES = 4096
IGNORED_CELL_BYTES = 64
"""The paper leaves out cells and lines of up to this size."""

# The hash's number for each byte: what AES-256-CTR makes of zeros under a zero key and nonce, as
# big-endian words without their top bits.
_GEAR_HEX = (
    "5c95c078224089892d48a21412842087530f8afb474536b92963b4f144cb738b4ea7403d4d606b6e074ec5d3"
    "3af39d18726003ca37a62a7451a2f58e7506358e5d4ab1284d4ae17b41e85924470c36f74741cbe101bb7f30"
    "617c1de32b0c3a1f50c48f7321a82d376095ace0419167a03caf49b040cea62d66bc1c66545e1dad2bfa77cd"
    "6e85da245fb0bdc5652cfc293a0ae1ab2837e0f36387b70e131760124362c2bb66d8f4b137fce8342c9cd386"
    "21144296627268a8650df5372805d5793b21ebbd7357ed343f58b5837150ddca7362225e620a60702c5ef529"
    "7b522466768b78c04b54e51e75fa07e506a35fc630b710241c8626e1296ad57828d7be2e1490a05a7cee43bd"
    "698b56e309dc01264ed6df6e02c1bfc72a59ad5329c0e4347d6c5278507940a75ef6ba9368b6af1e46537276"
    "611bc766155c587d301ba8472cc9dda70a438e2c0a69d514744c72d34f326b9b7ef342864a0ef8a76ae06ebe"
    "669c537212402dcb5feae99d76c7f4a76abdb79c0dfaa03820e2282c730ed48b069dac2f168ecf3e2610e61f"
    "2c512c8e15fb8c065e62bc76695551350adb864c4268f914349ab3aa20edfdb25172798137b4b3d85dd17522"
    "6b2cbfe45c47cf9f30fa1ccd23dedb5613d1f50a64eddee70820b0f746e073081e2d1dfd17b06c32250036d8"
    "284dbf3468292ee0362ec87c087cb1eb76b46720104130db71966387482dc43f2388ef25524144e144bd834e"
    "448e7da33fa6eaf93cda215c3a500cf3395cb4325195129f43945f8751862ca456ea8ff1201034dc4d328ff5"
    "7d73a9096234d37964cfbf9c36f6589a0a2ce98a5fe4d97103bc15c544021d3316c1932b375036141acaf69d"
    "3f03b77949e61a031f52d7ea1c6ddd5c062218ce07e7a11a1905757a7ce00a5349f44f294bcc70b539feea55"
    "5242cee83ce56b8500b8167246beeccc3ca0ad562396cee878547f406b08089b66a56751781e7e461e2cf856"
    "3bc13591494a4202520494d72d87459a757555b642284cc11f47850775c95dff35ff8dd74e4757ed2e11f88c"
    "5e1b5048420e6699226b06954d1679b45a22646f161d1131125c68d91313e32e4aa8572421dc7ec14ffa29fe"
    "729683821ca8eef33f3b1c2839c2fb6c6d76493f7a22a62e789b1c2a16e0cb537deceeeb0dc7e1c65c75bf3d"
    "52218333106de4d67dc6442265590ff42c02ec3064a9ac6759cab2e94a21d2f30f616e5723b54ee802730aaa"
    "2f3c634d7117fc6c01ac6f055a9ed20c158c4e2a42b699f00c7c14b302bd964115ad56fc1c722f607da1af91"
    "23e0dbcb0e93e12b64b2791d440d2476588ea8dd4665a6587446c4181877a7745626407e7f63bd4632d2dbd8"
    "3c790f4a772b72396f8b2826677ff6090dc82c1123ffe3542eac53a616139e090afd0dbc2a4d423756a368c7"
    "234325e42dce918732e8ea7e"
)
_GEAR: list[int] = np.frombuffer(bytes.fromhex(_GEAR_HEX), ">u4").tolist()
_FRACTION_BITS = 31
_SCALED_GEAR = np.array(_GEAR, np.uint64) << np.uint64(_FRACTION_BITS)
_REMEMBERED_BYTES = 64
"""Each byte's part in the hash halves at every step, so older ones no longer count."""
_BLOCK = 1 << 14  # Its hashes fit in the processor's cache.
_SHORTEST_RECALLED = 32 << 10
_RECENT_BYTES = 4 << 20
_HEAD = 64


class PaperChunker(Chunker):
    """Chunks of a quarter to eight times `average` bytes."""

    def __init__(self, average: int = AVERAGE_CHUNK_BYTES) -> None:
        self.minimum, self._average, self._maximum = average // 4, average, average * 8
        self._recent: dict[bytes, bytes] = {}
        """The chunks that were last cut from long values, by their first bytes."""
        self._recent_bytes = 0

    def pieces(self, data: bytes | memoryview) -> list[memoryview]:
        view = memoryview(data)
        if not (cut := _compiled_fastcdc()):
            return [view[start:end] for start, end in self.spans_by_numpy(data)]
        if len(data) >= _SHORTEST_RECALLED and isinstance(data, bytes):
            return [view[start:end] for start, end in self._spans_by_recall(data, cut)]
        chunks = cut(view, self.minimum, self._average, self._maximum, False, None)
        return [view[chunk.offset : chunk.offset + chunk.length] for chunk in chunks]

    def _spans_by_recall(self, data: bytes, cut: Callable[..., Any]) -> Iterator[tuple[int, int]]:
        """Where each chunk starts and ends, cutting only those that were not seen lately.

        A checkpoint mostly repeats the one before, and comparing is many times faster than cutting.
        A chunk's own bytes decide where it ends, so it ends there wherever it comes again.
        """
        view, start, cutting = memoryview(data), 0, None
        while start < len(data):
            head = data[start : start + _HEAD]
            if (known := self._recent.get(head)) and data.startswith(known, start):
                end, cutting = start + len(known), None
            else:
                cutting = cutting or cut(
                    view[start:], self.minimum, self._average, self._maximum, False, None
                )
                end = start + next(cutting).length
                if end < len(data):  # The last chunk ends with the data, and not at a cut point.
                    self._remember(head, data[start:end])
            yield start, end
            start = end

    def _remember(self, head: bytes, chunk: bytes) -> None:
        if self._recent_bytes > _RECENT_BYTES:
            self._recent, self._recent_bytes = {}, 0
        self._recent[head] = chunk
        self._recent_bytes += len(chunk)

    def spans_by_numpy(self, data: bytes | memoryview) -> Iterator[tuple[int, int]]:
        """Where each chunk starts and ends. A chunk ends where the hash's low bits are zero."""
        # More bits must be zero in a chunk that is still short, which evens out the sizes.
        strict_mask, loose_mask = 2 * self._average - 1, self._average // 2 - 1
        short = self._average - self.minimum * 3 // 2
        strict_ends, loose_ends = _possible_ends(data, strict_mask, loose_mask)
        start = 0
        while start < len(data):
            limit = min(start + self._maximum, len(data))
            # The hash restarts after the minimum, so at first it differs from the running one.
            at, hash_so_far = min(start + self.minimum, limit), 0
            for byte in data[at : min(at + _REMEMBERED_BYTES, limit)]:
                at, hash_so_far = at + 1, (hash_so_far >> 1) + _GEAR[byte]
                if not hash_so_far & strict_mask:
                    break
            else:
                at = _first_from(strict_ends, at + 1, limit)
                if at > start + short:
                    at = _first_from(loose_ends, start + short + 1, limit)
            yield start, at
            start = at


def _first_from(ends: list[int], lowest: int, limit: int) -> int:
    index = bisect_left(ends, lowest)
    return min(ends[index], limit) if index < len(ends) else limit


def _possible_ends(
    data: bytes | memoryview, strict_mask: int, loose_mask: int
) -> tuple[list[int], list[int]]:
    """The offsets after which the running hash has no bit of each mask."""
    strict: list[int] = []
    loose: list[int] = []
    for start in range(0, len(data), _BLOCK):
        lead = min(start, _REMEMBERED_BYTES)
        hashes = _running_hashes(data[start - lead : start + _BLOCK])[lead:]
        found = np.flatnonzero((hashes & np.uint64(loose_mask)) == 0)
        loose += (found + start + 1).tolist()
        strict += (found[(hashes[found] & np.uint64(strict_mask)) == 0] + start + 1).tolist()
    return strict, loose


def _running_hashes(data: bytes | memoryview) -> NDArray[np.uint64]:
    """The hash after each byte: the sum of the bytes' numbers, each halved once for each later one.

    Each pass doubles the number of bytes that a sum covers.
    """
    sums = _SCALED_GEAR.take(np.frombuffer(data, np.uint8))
    covered = 1
    while covered < _REMEMBERED_BYTES:
        sums[covered:] += sums[:-covered] >> np.uint64(covered)
        covered *= 2
    return sums >> np.uint64(_FRACTION_BITS)


@cache
def _compiled_fastcdc() -> Callable[..., Any] | None:
    """The function of (data, minimum, average, maximum, with data, hash) that yields chunks."""
    # Looked for before it is imported, since without its compiled part the package prints a notice.
    package = find_spec("fastcdc")
    if package and PathFinder.find_spec("fastcdc_cy", package.submodule_search_locations):
        # `fastcdc.fastcdc` calls this, after checks that take as long as cutting a short line.
        compiled: Callable[..., Any] = import_module("fastcdc.fastcdc_cy").chunk_generator
        return compiled
    return None
