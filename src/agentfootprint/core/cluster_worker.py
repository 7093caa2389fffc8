"""A Dask worker's side of a call.

Each of the worker's threads hands its calls to a process of its own, as local work does. Threads
would share one interpreter lock, and one that closed a database would drop another's locks on it.
"""

import multiprocessing
import pickle
import platform
import threading
import traceback
from concurrent.futures import BrokenExecutor
from importlib.metadata import version

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors import process_pool

_IDLE_SECONDS = 60

_thread = threading.local()


def run_call(expected_version: str, call: bytes) -> bytes:
    """A pickled value and error. What is raised is the worker's own trouble, which Dask retries."""
    if (found := version("agentfootprint")) != expected_version:
        raise ImportError(f"{platform.node()} has version {found}")
    if not hasattr(_thread, "pool"):
        # Dask's nanny starts workers as daemons, which Python forbids to have children lest they
        # be orphaned. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        _thread.pool = process_pool(1, _IDLE_SECONDS)
    try:
        outcome: bytes = _thread.pool.submit(_attempt, call).result()
    except (BrokenExecutor, KeyboardInterrupt):
        vars(_thread).pop("pool").shutdown(kill_workers=True)
        raise RuntimeError(
            f"its process on {platform.node()} was killed, most often for want of memory."
        ) from None
    return outcome


def _attempt(call: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(call)(), None))
    except FootprintError as error:
        error.args = (f"On the worker {platform.node()}: {error}", *error.args[1:])
        return pickle.dumps((None, error))
    except Exception as error:  # noqa: BLE001 (The client raises it.)
        error.add_note(traceback.format_exc())
        return pickle.dumps((None, error))
