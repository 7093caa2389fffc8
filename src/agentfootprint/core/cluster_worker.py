"""A Dask worker's side of a call.

Each of the worker's threads hands its calls to a process of its own, as local work does. Threads
would share one interpreter lock, and one that closed a database would drop another's locks on it.
"""

import multiprocessing
import os
import pickle
import platform
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import suppress
from importlib.metadata import version

from distributed import Reschedule, Status, get_worker

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors import ProcessPool
from agentfootprint.core.interrupts import CLEARING_SECONDS

_IDLE_SECONDS = 60
_POLL_SECONDS = 0.2

_thread = threading.local()


def run_call(expected_version: str, call: bytes) -> bytes:
    """A pickled value and error. What is raised is the worker's own trouble, which Dask retries."""
    if (found := version("agentfootprint")) != expected_version:
        raise ImportError(f"{platform.node()} has version {found}")
    if not hasattr(_thread, "process") or _thread.process.ended.is_set():
        _thread.process = _Process()
    process: _Process = _thread.process
    return process.run(call)


class _Process:
    """Dask cannot stop a call: alone, it would leave an agent running, and wait for it to exit."""

    def __init__(self) -> None:
        # Dask's nanny starts workers as daemons, which Python forbids to have children lest they
        # be orphaned. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        self.ended = threading.Event()
        self._worker, self._pool = get_worker(), ProcessPool(1, _IDLE_SECONDS)
        self._in_use = threading.RLock()
        threading.Thread(target=self._end_with_worker, daemon=True).start()

    def run(self, call: bytes) -> bytes:
        task = self._worker.state.tasks[self._worker.get_current_task()]

        def is_wanted() -> bool:
            return not self._worker_is_closing() and task.state != "cancelled"

        with self._in_use:
            with suppress(BrokenExecutor, KeyboardInterrupt):
                if is_wanted() and (outcome := self._run_while(is_wanted, call)):
                    return outcome
            self._end()
        if not is_wanted():
            raise Reschedule  # No fault of the call's, so it uses up no retry.
        raise RuntimeError(
            f"its process on {platform.node()} was killed, most often for want of memory."
        )

    def _run_while(self, is_wanted: Callable[[], bool], call: bytes) -> bytes | None:
        process_id = self._pool.submit(os.getpid).result()
        outcome: Future[bytes] = self._pool.submit(_attempt, call)
        while is_wanted():
            if wait([outcome], _POLL_SECONDS).done:
                return outcome.result()
        with suppress(OSError):  # It has ended already.
            os.kill(process_id, signal.SIGTERM)
        wait([outcome], CLEARING_SECONDS)
        return None

    def _worker_is_closing(self) -> bool:
        return self._worker.status in (Status.closing, Status.closed, Status.failed)

    def _end_with_worker(self) -> None:
        while not (self._worker_is_closing() or self.ended.wait(_POLL_SECONDS)):
            pass
        self._end()

    def _end(self) -> None:
        with self._in_use:
            self.ended.set()
            self._pool.kill()


def _attempt(call: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(call)(), None))
    except FootprintError as error:
        error.args = (f"On the worker {platform.node()}: {error}", *error.args[1:])
        return pickle.dumps((None, error))
    except Exception as error:  # noqa: BLE001 (The client raises it.)
        error.add_note(traceback.format_exc())
        return pickle.dumps((None, error))
