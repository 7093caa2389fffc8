"""Leases keep a prune from deleting chunks that a writer has decided to share."""

import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from types import TracebackType

import msgspec
import psutil

from agentfootprint.archive.backends import Backend, list_own
from agentfootprint.core.errors import FootprintError

_RENEW_SECONDS = 60
_TRUSTED_SECONDS = 600  # Its holder stops relying on it well before others may break it.
_STALE_SECONDS = 900
_PATIENCE_SECONDS = 5


class _Note(msgspec.Struct):
    exclusive: bool
    host: str
    pid: int
    time: float

    def is_stale(self) -> bool:
        if time.time() - self.time > _STALE_SECONDS:
            return True
        try:
            return (
                self.host == _host() and psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
            )
        except psutil.Error as error:  # One that we may not inspect is still there.
            return isinstance(error, psutil.NoSuchProcess)


def _host() -> str:
    """Containers may share a host's name and yet not see its processes."""
    with suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"  # noqa: PTH115
    return socket.gethostname()


class Lease:
    def __init__(self, backend: Backend, *, exclusive: bool) -> None:
        self._backend, self._exclusive = backend, exclusive
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._name, self._written = "", 0.0

    def __enter__(self) -> "Lease":
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            self._write()
            try:
                # Twice, since a rival that renews during one listing can be missed by it.
                rival = self._rival() or self._rival()
            except BaseException:
                self._release()
                raise
            if rival is None:
                break
            self._release()
            if time.monotonic() > deadline:
                work = "a prune" if rival.exclusive else "another command"
                raise FootprintError(
                    f"{self._backend.location} is in use by {work} (process {rival.pid} on "
                    f"{rival.host.partition(' ')[0]}). Try again when it has ended."
                )
            time.sleep(0.1 + secrets.randbelow(300) / 1000)
        threading.Thread(target=self._keep_fresh, daemon=True).start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._ended.set()
        with self._lock:
            self._release()

    def confirm(self) -> None:
        with self._lock:
            self._confirm()

    def _confirm(self) -> None:
        is_fresh = time.time() - self._written < _TRUSTED_SECONDS
        if not (is_fresh and self._name in self._backend.list("leases")):
            raise FootprintError("The lease on the archive was lost. Run the command again.")

    def _write(self) -> None:
        name, now = f"leases/{secrets.token_hex(8)}", time.time()
        note = _Note(self._exclusive, _host(), os.getpid(), now)
        self._backend.put(name, msgspec.json.encode(note))
        self._name, self._written = name, now

    def _release(self) -> None:
        with suppress(OSError, FootprintError):  # Left behind, it only goes stale.
            self._backend.delete(self._name)

    def _rival(self) -> _Note | None:
        for name in list_own(self._backend, "leases").keys() - {self._name}:
            try:
                note = msgspec.json.decode(self._backend.get(name), type=_Note)
            except FileNotFoundError:
                continue
            except msgspec.DecodeError:
                message = f"{name} is unreadable. If nothing is using the archive, delete it."
                raise FootprintError(message) from None
            if note.is_stale():
                self._backend.delete(name)
            elif note.exclusive or self._exclusive:
                return note
        return None

    def _keep_fresh(self) -> None:
        while not self._ended.wait(_RENEW_SECONDS):
            with self._lock, suppress(OSError, FootprintError):  # `confirm` will tell.
                if not self._ended.is_set():
                    self._confirm()
                    old = self._name
                    self._write()
                    self._backend.delete(old)
