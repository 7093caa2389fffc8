"""A search's matches as lines, and what it could not search."""

from collections import defaultdict
from collections.abc import Iterator

from agentfootprint.core.units import plural
from agentfootprint.measure.search.results import Found

_PLACES_NAMED = 5


def describe_matches(found: Found) -> Iterator[str]:
    """A line for each place and session, and then the total."""
    width = max((len(f"{match.count:,}") for match in found.matches), default=0)
    for match in found.matches:
        session = f"  session {match.session}" if match.session is not None else ""
        kinds = f"  ({', '.join(match.credentials)})" if match.credentials else ""
        yield f"{match.count:>{width},}  {match.place}{session}{kinds}"
        yield from (f"{'':{width}}    {excerpt}" for excerpt in match.excerpts)
    if not found.matches:
        yield "No match." if found.complete else "No match in what could be searched."
        return
    total = f"{plural(found.count, 'occurrence')} in "
    total += plural(len({match.place for match in found.matches}), "place")
    if sessions := {match.session for match in found.matches} - {None}:
        total += f" and {plural(len(sessions), 'session')}"
    yield from ("", f"{total}.")


def describe_unsearched(found: Found) -> Iterator[str]:
    """A warning for each place. Of many with one cause, only the first few are named."""
    places = defaultdict(list)
    for each in found.unsearched:
        places[each.why].append(each.place)
    for why, alike in places.items():
        yield from (f"Could not search all of {place}: {why}." for place in alike[:_PLACES_NAMED])
        if more := len(alike[_PLACES_NAMED:]):
            yield f"The same goes for {plural(more, 'more place')}. --json lists them."
