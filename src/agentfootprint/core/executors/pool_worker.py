"""The program of a pool's worker: it reads calls from one pipe, and answers on another."""

import gc
import logging
import os
import pickle
import threading
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, NoReturn

import cloudpickle

from agentfootprint.core.executors.interrupts import confine_interrupts, interruptible
from agentfootprint.core.executors.orphans import end_with_parent
from agentfootprint.core.executors.pool_messages import GREETING, WorkerMessage, receive, send

_STDIN, _STDOUT, _STDERR = range(3)
# A batch of records is tens of thousands of lists and objects that hold no cycle, and are freed
# together. At Python's usual threshold, searching them for cycles takes up to a quarter of a scan.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def serve(parent_id: int) -> NoReturn:
    """Answer calls until the parent closes the pipe."""
    calls, replies = _take_pipes()
    # One thread does all the sending. Python raises an interruption only in the main thread, so
    # none can leave half a message in the pipe.
    outbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_send_all, args=[outbox, replies], daemon=True).start()
    log = logging.getLogger("agentfootprint")
    log.addHandler(_ToParent(outbox))
    log.propagate = False
    end_with_parent(parent_id)
    confine_interrupts()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with suppress(EOFError):
        while True:
            outbox.put(_answer(receive(calls)))
            gc.collect(0)  # A few objects in a cycle may hold a large buffer, or an open file.
    os._exit(0)  # The parent has gone, so no thread has anything left to finish.


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes off standard input and output, to descriptors that no child inherits.

    A child that held one would hide this process's death, and a `print` would garble a message.
    """
    nothing = os.open(os.devnull, os.O_RDWR)  # If stderr is closed, this takes its number.
    calls = os.fdopen(os.dup(_STDIN), "rb")
    replies = os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(nothing, _STDIN)
    os.dup2(_STDERR, _STDOUT)
    return calls, replies


def _send_all(outbox: SimpleQueue[bytes], replies: IO[bytes]) -> None:
    with suppress(OSError):  # The parent has gone.
        replies.write(GREETING)
        replies.flush()
        while True:
            send(replies, outbox.get())


def _answer(call: bytes) -> bytes:
    try:
        result = interruptible(lambda: pickle.loads(call)())
        return _encode(WorkerMessage.RESULT, result)
    except BaseException as error:  # noqa: BLE001 (The parent raises it.)
        trace = traceback.format_exc()
        try:
            return _encode(WorkerMessage.ERROR, (error, trace))
        except Exception:  # noqa: BLE001 (An error may hold something that cannot be pickled.)
            return _encode(
                WorkerMessage.ERROR, (RuntimeError(f"{type(error).__name__}: {error}"), trace)
            )


def _encode(kind: WorkerMessage, content: object) -> bytes:
    message: bytes = cloudpickle.dumps((kind, content))
    return message


class _ToParent(logging.Handler):
    """Hands each log record to the parent, whose settings decide where it goes."""

    def __init__(self, outbox: SimpleQueue[bytes]) -> None:
        super().__init__()
        self._outbox = outbox

    def emit(self, record: logging.LogRecord) -> None:
        self._outbox.put(
            _encode(WorkerMessage.LOG_RECORD, (record.name, record.levelno, self.format(record)))
        )
