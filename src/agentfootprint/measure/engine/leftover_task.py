"""The scan task that asks a profile which of a store's files its tool no longer reads."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator

import apsw
from msgspec import Struct

from agentfootprint.frameworks.leftovers import Leftovers
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.inventory import Inventory

_log = logging.getLogger(__name__)


class LeftoverTask(Struct):
    """One store of a tool whose profile has a rule for leftovers."""

    tool: str
    folder: str
    """What the names of its files begin with: nothing, or a path that ends in "/"."""
    files: dict[str, File]

    @classmethod
    def plan(cls, inventory: Inventory) -> Iterator["LeftoverTask"]:
        """A task for each store that could be listed whole."""
        for tool, rule in _rules().items():
            yield from (cls(tool, *store) for store in marked_stores(inventory, rule))

    @property
    def size(self) -> int:
        return 0  # It reads only a catalogue, which other tasks count.

    def run(self, tally: Tally, settings: ScanSettings) -> None:
        try:
            found = list(_rules()[self.tool].find(self.files))
        except (OSError, ValueError, apsw.Error) as error:
            _log.info("Cannot tell what %s no longer reads in a store: %s", self.tool, error)
        else:
            tally.leftovers[self.tool, self.folder] = found


def marked_stores(inventory: Inventory, rule: Leftovers) -> list[tuple[str, dict[str, File]]]:
    """The folder and the files of each store that has the rule's marker, and was listed whole."""
    marker = re.compile(rf"(?<![^/])(?:{rule.marker.pattern})\Z", rule.marker.flags)
    marked = filter(None, (marker.search(file.name) for file in inventory.files))
    folders = {found.string[: found.start()] for found in marked}
    folders -= {each for gap in inventory.unreadable for each in _folders_above(gap.name)}
    stores: dict[str, dict[str, File]] = defaultdict(dict)
    for file in inventory.files if folders else ():
        for folder in folders.intersection(_folders_above(file.name)):
            stores[folder][file.name.removeprefix(folder)] = file
    return [(folder, stores[folder]) for folder in sorted(stores)]


def _rules() -> dict[str, Leftovers]:
    return {tool: profile.leftovers for tool, profile in profiles().items() if profile.leftovers}


def _folders_above(name: str) -> list[str]:
    return ["", *(name[: slash.end()] for slash in re.finditer("/", name))]
