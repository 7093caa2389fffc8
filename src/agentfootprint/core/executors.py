"""Where work runs. This process, local processes and a cluster are all an `Executor`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from typing import ParamSpec, TypeVar

from agentfootprint.core.errors import FootprintError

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


@contextmanager
def local_processes(jobs: int) -> Iterator[Executor]:
    """Fresh interpreters, which inherit no SQLite locks and do not re-run the caller's script."""
    import loky

    executor = loky.ProcessPoolExecutor(jobs, env=_WORKER_VARIABLES)
    try:
        yield executor
    except BrokenExecutor as error:
        raise FootprintError(
            "A worker process was killed, most often for want of memory. Try fewer --jobs."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


class Workers(ExitStack):
    """The caller's executor or else local processes, started only when they are needed."""

    def __init__(self, count: int, *, isolate: bool, executor: Executor | None = None) -> None:
        super().__init__()
        self.count, self._isolate, self._executor = count, isolate, executor

    def executor(self, *, heavy: bool) -> Executor:
        if self._executor is None and (self._isolate or (heavy and self.count > 1)):
            self._executor = self.enter_context(local_processes(self.count))
        return self._executor or InlineExecutor()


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
