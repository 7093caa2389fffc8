"""Where work runs. This process, local processes and a cluster are all an `Executor`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import ParamSpec, TypeVar

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.interrupts import confine_interrupts, interruptible
from agentfootprint.core.orphans import end_with_parent

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_WORKER_VARIABLES = {
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc returns each block-sized buffer to the kernel, and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(16 << 20),
}


class InlineExecutor(Executor):
    """Runs each call at once, in the calling thread."""

    def submit(self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        future: Future[R] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def core_count() -> int:
    """The cores that this process may use, within a container's quota too."""
    import loky

    return int(loky.cpu_count())


class ProcessPool(Executor):
    """Fresh interpreters, which inherit no SQLite locks and do not re-run the caller's script."""

    def __init__(self, jobs: int, idle_seconds: float | None = None) -> None:
        from loky import ProcessPoolExecutor

        self._pool = ProcessPoolExecutor(
            jobs, timeout=idle_seconds, initializer=_start_worker, env=_WORKER_VARIABLES
        )

    def submit(self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        future: Future[R] = self._pool.submit(interruptible, partial(fn, *args, **kwargs))
        return future

    def kill(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _start_worker() -> None:
    confine_interrupts()
    end_with_parent()


@contextmanager
def local_processes(jobs: int) -> Iterator[Executor]:
    executor = ProcessPool(jobs)
    try:
        yield executor
    except BrokenExecutor as error:
        raise FootprintError(
            "A worker process was killed, most often for want of memory. Try fewer --jobs."
        ) from error
    finally:
        executor.kill()


def map_as_finished(
    executor: Executor, work: Callable[[T], R], items: Iterable[T], at_once: Callable[[], int]
) -> Iterator[tuple[T, R]]:
    """Each item with its result. Only as many are handed over as can run."""
    waiting, running = iter(items), dict[Future[R], T]()
    while True:
        for item in islice(waiting, max(at_once() - len(running), 0)):
            running[executor.submit(work, item)] = item
        if not running:
            return
        # It wakes now and then, since workers may have joined.
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def map_in_order(
    executor: Executor,
    work: Callable[[T], R],
    items: Iterable[T],
    ahead: int,
    finished: Callable[[T], None],
) -> Iterator[R]:
    """`Executor.map`, but with at most `ahead` results waiting, so memory stays bounded.

    `finished` hears of each item as it ends, in any order, on the calling thread.
    """
    pending: deque[Future[R]] = deque()
    running: dict[Future[R], T] = {}

    def collect(leave: int) -> Iterator[R]:
        while len(pending) > leave:
            while pending[0] in running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    finished(running.pop(future))
            yield pending.popleft().result()

    for item in items:
        pending.append(executor.submit(work, item))
        running[pending[-1]] = item
        yield from collect(0 if pending[-1].done() else ahead - 1)
    yield from collect(0)
