"""A network in which one loopback port can be reached, and nothing else. Linux only.

A socket stays in the network in which it was made. So the confined command makes a listening one
and sends it out, and this process joins each connection to the same port on the host's loopback.
"""

import asyncio
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from agentfootprint.bench.sandbox.confinement import Confinement, installation_folders
from agentfootprint.core.errors import FootprintError

_ENTRY = Path(__file__).with_name("network_entry.py")
_PIECE_BYTES = 2**16


@contextmanager
def private_network(confinement: Confinement, port: int, *, by_tool: bool) -> Iterator[Confinement]:
    """Yield the confinement with only `port` in its network, and serve that port meanwhile.

    Args:
        by_tool: Whether bubblewrap or a container engine makes the network, or the command must.
    """
    with TemporaryDirectory(prefix="agentfootprint-") as name:
        handover = Path(name).resolve() / "handover"
        entry = (sys.executable, "-I", "-S", str(_ENTRY), "made" if by_tool else "make")
        python = installation_folders(Path(sys.executable))
        with _relaying(handover, port):
            yield replace(
                confinement,
                command=[*entry, str(handover), str(port), *confinement.command],
                readable=[*confinement.readable, *python, _ENTRY.parent, handover.parent],
                has_own_network=True,
            )


if sys.platform != "linux":

    def _relaying(handover: Path, port: int) -> AbstractContextManager[None]:
        raise FootprintError("It needs Linux.")

else:

    @contextmanager
    def _relaying(handover: Path, port: int) -> Iterator[None]:
        with socket.socket(socket.AF_UNIX) as door, asyncio.Runner() as runner:
            folder = os.open(handover.parent, os.O_PATH)  # A socket's path may have only 107 bytes.
            try:
                door.bind(f"/proc/self/fd/{folder}/{handover.name}")
            finally:
                os.close(folder)
            door.listen()
            door.setblocking(False)
            loop = runner.get_loop()
            relay = loop.create_task(_relay(door, port))
            thread = Thread(target=loop.run_forever, daemon=True)
            thread.start()
            try:
                yield
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                relay.cancel()

    async def _relay(door: socket.socket, port: int) -> None:
        """Receive the listening socket, and join each of its connections to the host's port."""
        loop = asyncio.get_running_loop()
        sender, _ = await loop.sock_accept(door)
        with sender:
            sender.setblocking(True)  # It sends as soon as it has connected, or it has died.
            _, descriptors, _, _ = socket.recv_fds(sender, 1, 1)
        for descriptor in descriptors:
            with socket.socket(fileno=descriptor) as listener:
                listener.setblocking(False)
                async with asyncio.TaskGroup() as connections:
                    while True:
                        inner, _ = await loop.sock_accept(listener)
                        connections.create_task(_join(inner, port))


async def _join(inner: socket.socket, port: int) -> None:
    """Copy both ways until both sides have ended. One that fails ends only this connection."""
    with inner, suppress(OSError):
        from_host, to_host = await asyncio.open_connection("127.0.0.1", port)
        with closing(to_host):
            from_agent, to_agent = await asyncio.open_connection(sock=inner)
            with closing(to_agent):
                await asyncio.gather(_copy(from_agent, to_host), _copy(from_host, to_agent))
            await to_agent.wait_closed()  # It may still hold the end of a reply.


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    try:
        while piece := await source.read(_PIECE_BYTES):
            target.write(piece)
            await target.drain()
        target.write_eof()
    except OSError:
        target.close()
