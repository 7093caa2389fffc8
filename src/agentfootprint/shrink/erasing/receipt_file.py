"""The file that holds a receipt. It is first written before anything is erased."""

from codecs import BOM_UTF8
from collections import Counter
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import is_address
from agentfootprint.core.whole_files import read_whole, sync_folder, write_whole
from agentfootprint.shrink.erasing.receipt import Erased, Receipt
from agentfootprint.shrink.erasing.searching import FOUND_CONTENT

_LARGEST = 1_000_000_000


def read_earlier(path: Path, stores: list[str], selection: str) -> Receipt | None:
    """What an earlier run of the same command wrote there. Any other file is refused."""
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent} for the receipt.")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    try:
        data = read_whole(path, _LARGEST, "a receipt") if path.is_file() else b""
        earlier = msgspec.json.decode(data.removeprefix(BOM_UTF8), type=Receipt)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        earlier = Receipt()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if (sorted(earlier.stores), earlier.selection) != (sorted(stores), selection):
        raise UsageError(f"{path} exists, and is no receipt of this erasure. Name another file.")
    return earlier


def write_receipt(path: Path, receipt: Receipt) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(receipt)) + b"\n")
    sync_folder(path.resolve().parent)


def continued(earlier: Receipt | None, receipt: Receipt) -> Receipt:
    """One receipt for two runs of a command."""
    if earlier is None:
        return receipt
    before, now = _counts(earlier), _counts(receipt)
    # A run that was killed has recorded its plan, of which this one did the rest.
    counts = before + now if earlier.finished else before | now
    remaining = set() if earlier.finished else {left.name for left in receipt.left}
    sessions = [each for each in earlier.sessions if each not in remaining]
    return replace(
        receipt,
        started=earlier.started,
        before=earlier.before,
        sessions=list(dict.fromkeys([*sessions, *receipt.sessions])),
        namespaces=sorted({*earlier.namespaces, *receipt.namespaces}),
        erased=[Erased(place=place, what=what, count=n) for (place, what), n in counts.items()],
        # Content that is gone cannot be sampled again, so the earlier search still counts.
        checked=list(dict.fromkeys([*earlier.checked, *receipt.checked])),
    )


def recall_findings(earlier: Receipt | None, receipt: Receipt) -> None:
    """Content that an earlier run erased cannot be searched for again, so what that found stands.

    It is taken as still there if its file is unchanged.
    """
    if earlier is None or earlier.finished is None:
        return
    finished = datetime.fromisoformat(earlier.finished).timestamp()
    for left in earlier.left:
        if left.why.startswith(FOUND_CONTENT) and left not in receipt.left:
            path = Path(left.name)
            if path.is_file() and path.stat().st_mtime <= finished:
                receipt.left.append(left)
            elif path.exists() or is_address(left.name):
                receipt.warnings.append(
                    f"In an earlier run, {left.why} ({left.name}). Check that with `find`."
                )


def _counts(receipt: Receipt) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for each in receipt.erased:
        counts[each.place, each.what] += each.count
    return counts
