"""The list of a store's retained files. This is the one definition of "retained"."""

import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from agentfootprint.sources.baseline import Baseline
from agentfootprint.sources.files.special_names import is_shared_cache
from agentfootprint.sources.files.tree import File, Tree, Unreadable

_NUMBER = re.compile(r"[0-9]+")


class Inventory(Struct):
    """The files that count, and what was left out."""

    files: list[File] = []
    """Retained files, sorted by name, with numbers in numeric order."""
    unreadable: list[Unreadable] = []
    excluded_bytes: int = 0
    baseline_bytes: int = 0
    """What the retained files held at the baseline."""


def take_inventory(
    trees: Iterable[Tree],
    baseline: Baseline | None = None,
    is_cache: Callable[[File], bool] = lambda _: False,
) -> Inventory:
    """Every regular file that is new or changed since the baseline, once, less caches.

    Args:
        is_cache: Tells further caches, besides those that many programs share.
    """
    inventory = Inventory()
    files: list[File] = []
    for tree in trees:
        for entry in tree.files():
            if isinstance(entry, Unreadable):
                inventory.unreadable.append(entry)
            else:
                files.append(entry)
    files = _once_each(sorted(files, key=_natural_order))
    if baseline is not None:
        files = _changed(files, baseline, inventory.unreadable)
    for file in files:
        if is_shared_cache(file.name) or is_cache(file):
            inventory.excluded_bytes += file.size
        else:
            inventory.files.append(file)
            inventory.baseline_bytes += baseline.size_of(file) if baseline else 0
    return inventory


def _natural_order(file: File) -> tuple[str, str]:
    return _NUMBER.sub(lambda digits: digits[0].zfill(20), file.name), file.name


def _once_each(files: list[File]) -> list[File]:
    """Drop further names for one file: hard links, and roots that overlap."""
    first: dict[object, File] = {}
    for file in files:
        first.setdefault(file.identity or file.address, file)
    return list(first.values())


def _changed(files: list[File], baseline: Baseline, unreadable: list[Unreadable]) -> list[File]:
    """The files that differ from the baseline. Those that cannot be read go to `unreadable`."""
    changed = set()
    for file in files:
        try:
            if not baseline.holds(file):
                changed.add(file.address)
                if file.size:  # A commit that is still in the log has changed its database.
                    changed.add(file.address.removesuffix("-wal"))
        except OSError as error:
            unreadable.append(Unreadable(file.name, str(error.strerror)))
    return [file for file in files if file.address in changed]
