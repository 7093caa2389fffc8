"""Saying early that a full scan will be long, while it is still worth stopping."""

import logging
import time
from collections.abc import Callable

from agentfootprint.core.units import plural

_LONG_SECONDS = 60
# Progress comes in uneven steps, and over a shorter time they would distort the pace.
_PACE_SECONDS = 8

_log = logging.getLogger(__name__)


class LongScanNotice:
    """Is told a scan's progress, and warns once if at that pace it will take over a minute."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._first: tuple[float, int] | None = None
        self._has_warned = False

    def advance(self, done: int, total: int) -> None:
        # The pace is taken from the first report on, so that starting up is no part of it.
        self._first = self._first or (self._clock(), done)
        elapsed, advanced = self._clock() - self._first[0], done - self._first[1]
        if self._has_warned or elapsed < _PACE_SECONDS or advanced <= 0:
            return
        left = (total - done) * elapsed / advanced
        if elapsed + left > _LONG_SECONDS and left > _LONG_SECONDS / 2:
            self._has_warned = True
            _log.warning(
                "This scan needs about %s more. scan --sample gives an estimate in seconds.",
                plural(round(left / 60), "minute"),
            )
