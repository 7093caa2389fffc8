"""The search that follows an erasure, and what it means for each thing that it finds."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import accumulate
from pathlib import Path, PurePosixPath

from agentfootprint.archive.api import Archive
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.operands import StrPath
from agentfootprint.core.units import plural
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_rules import Traces
from agentfootprint.measure.search.results import Found, Match, Unsearched
from agentfootprint.shrink.erasing.erasure import Effect
from agentfootprint.shrink.erasing.receipt import Checked, Receipt
from agentfootprint.shrink.erasing.samples import spread
from agentfootprint.shrink.finding.api import find
from agentfootprint.shrink.results import Left, cause_of, shown

FOUND_CONTENT = "the search found some of the erased content"

_SHORTEST_ID = 12
"""A shorter id, such as 7 or alice, is a part of too many other texts to be searched for."""
_MOST_IDS = 1000
_MOST_SAMPLES = 2000
_SESSIONS_NAMED = 3

Searchable = Sequence[StrPath | Archive]


@dataclass
class Sought:
    """What should now be nowhere. It is held only in memory."""

    erased: Collection[str]
    """The ids of the sessions that were chosen."""
    staying: Collection[str]
    samples: list[str]
    places_of_others: Collection[str] = ()
    """The files and tables in which all belongs to one session or another, and some stays."""
    ids: list[str] = field(init=False)

    def __post_init__(self) -> None:
        others = "\0".join(self.staying)
        long_ids = sorted(each for each in self.erased if len(each) >= _SHORTEST_ID)
        self.ids = [each for each in spread(long_ids, _MOST_IDS) if each not in others]
        self.samples = spread(sorted(set(self.samples) - set(self.ids)), _MOST_SAMPLES)

    def is_beside_the_point(self, gap: Unsearched) -> bool:
        """Whether what could not be searched is known to belong to something that stays."""
        steps = accumulate(gap.place.split(", "), lambda start, more: f"{start}, {more}")
        globs = (glob for traces in _all_traces() for glob in traces.of_projects)
        return gap.reason in ("encrypted", "unknown", "limit") and (
            any(step in self.places_of_others for step in steps)
            or any(fnmatch(gap.place, glob) for glob in globs)
        )

    def is_of_another(self, match: Match) -> bool:
        """Whether it lies in a session that was not chosen."""
        if match.session is None or match.area != "content":
            return False
        # A subgraph's name begins with its thread's id. An id of several columns ends in the name.
        name = match.session
        return name in self.staying or not any(
            f"{name}/".startswith(f"{each}/") or each.endswith(f"/{name}") for each in self.erased
        )


def search_again(
    targets: dict[str, Searchable],
    sought: Sought,
    receipt: Receipt,
    receipt_file: Path | None,
    *,
    isolate: bool,
) -> None:
    """Search each target for the erased sessions, and add the result to the receipt."""
    texts = [*sought.ids, *sought.samples]
    if not texts:
        receipt.notes.append("There was no long id and no content to search for afterwards.")
        return
    how = f"{plural(len(sought.ids), 'id')} and {plural(len(sought.samples), 'sample')} of content"
    found = {
        name: _search(name, stores, receipt, text=texts, isolate=isolate)
        for name, stores in targets.items()
    }
    for finished in filter(None, found.values()):
        _set_apart(finished, sought, receipt)
    of_others = [m for each in found.values() if each for m in each.matches]
    of_others = [match for match in of_others if sought.is_of_another(match)]
    owned = {at for match in of_others for at in match.texts if at >= len(sought.ids)}
    for name, result in found.items():
        count = 0
        for match in result.matches if result else ():
            own = set(match.texts) - owned
            if not own or sought.is_of_another(match) or _is_in(match, receipt_file):
                continue
            has_content = max(own) >= len(sought.ids)
            if not has_content and _is_bookkeeping(match):
                receipt.notes.append(f"{_file(match)} keeps an erased id, and no content.")
                continue
            count += match.count
            what = FOUND_CONTENT if has_content else "the search found an erased session's id"
            receipt.left.append(Left(_file(match), shown(what + _within(match))))
        if result:
            receipt.checked.append(Checked(place=name, how=how, matches=count))
    if others := sorted({str(match.session) for match in of_others}):
        some = ", ".join(others[:_SESSIONS_NAMED]) + (", ..." * (len(others) > _SESSIONS_NAMED))
        receipt.notes.append(
            f"Some erased text, or an erased id, is also in {plural(len(others), 'other session')} "
            f"({some}), and stays there. Sessions that read the same document share its text."
        )


def search_for_credentials(
    targets: dict[str, Searchable], receipt: Receipt, *, isolate: bool
) -> None:
    """Search each target for keys, and add the result to the receipt."""
    for name, stores in targets.items():
        if found := _search(name, stores, receipt, credentials=True, isolate=isolate):
            add_unsearched(found, receipt)
            receipt.checked.append(Checked(place=name, how="credentials", matches=found.count))
            explained = {each.name.partition(", table ")[0] for each in receipt.left}
            receipt.left += (
                Left(_file(match), shown(f"the search found a key{_within(match)}"))
                for match in found.matches
                if _file(match) not in explained
            )


def _search(
    name: str,
    stores: Searchable,
    receipt: Receipt,
    *,
    text: list[str] | None = None,
    credentials: bool = False,
    isolate: bool,
) -> Found | None:
    try:
        found = find(stores, text=text, credentials=credentials, isolate=isolate)
    except (OSError, FootprintError) as error:
        receipt.failures.append(f"Could not search {name} afterwards: {cause_of(error)}.")
        return None
    return found


def _set_apart(found: Found, sought: Sought, receipt: Receipt) -> None:
    """What is unreadable in another session, such as encrypted reasoning, is no remaining copy."""
    gaps = {gap.place: gap for gap in found.unsearched if sought.is_beside_the_point(gap)}
    receipt.out_of_reach += (
        f"{place} belongs to what stays, and could not be searched whole: {gap.why.rstrip('.')}."
        for place, gap in gaps.items()
    )
    others = [gap for gap in found.unsearched if not sought.is_beside_the_point(gap)]
    add_unsearched(Found(unsearched=others), receipt)


def add_unsearched(found: Found, receipt: Receipt | Effect) -> None:
    """Name what a search could not read."""
    for each in found.unsearched:
        if each.reason == "credential":  # A tool's own login file is never opened, on purpose.
            receipt.out_of_reach.append(f"{each.place} was not read: {each.why}.")
        else:
            why = f"it could not be searched: {each.why.rstrip('.')}"
            receipt.left.append(Left(each.place, why))


def _file(match: Match) -> str:
    """The file's whole path or, if it has none, its store."""
    path = Path(match.store, match.file)
    return shown(str(path)) if match.file and os.path.lexists(path) else match.store


def _within(match: Match) -> str:
    """The end of a clause, which says where in its file or store a match is."""
    detail = match.place.removeprefix(_file(match)).strip(" ,:")
    return f" in {detail}" if detail else " there"


def _is_in(match: Match, file: Path | None) -> bool:
    return file is not None and Path(_file(match)).resolve() == file.resolve()


def _is_bookkeeping(match: Match) -> bool:
    name = match.table.rpartition(".")[2] or PurePosixPath(match.file).name
    return any(fnmatch(name, glob) for traces in _all_traces() for glob in traces.bookkeeping)


def _all_traces() -> list[Traces]:
    return [profile.sessions.traces for profile in profiles().values() if profile.sessions]
