"""The first thing to run in a private network. Standard library only, and Linux only.

    python network_entry.py make|made HANDOVER PORT COMMAND...

With `make` it first makes the network; with `made`, the sandbox's tool has. It listens on PORT
there, sends the listening socket to the Unix socket HANDOVER, and then becomes COMMAND.
"""

import os
import socket
import struct
import sys
from pathlib import Path

if sys.platform == "linux":
    import ctypes
    import fcntl

    _NEW_USER_NAMESPACE, _NEW_NETWORK_NAMESPACE = 0x10000000, 0x40000000
    _SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 0x1

    def make_network() -> None:
        """Move to a network that has only loopback, as the same user."""
        user, group = os.geteuid(), os.getegid()
        # The user namespace lets anyone do this, and keeps root from rejoining the host's network.
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.unshare(_NEW_USER_NAMESPACE | _NEW_NETWORK_NAMESPACE):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        Path("/proc/self/setgroups").write_text("deny", "ascii")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1", "ascii")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1", "ascii")
        with socket.socket() as any_socket:
            request = struct.pack("16sH22x", b"lo", _INTERFACE_UP)
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, request)

    def hand_over_listener(handover: Path, port: int) -> None:
        """Listen in this network, and leave the accepting to whoever waits at `handover`."""
        folder = os.open(handover.parent, os.O_PATH)  # A socket's path may have only 107 bytes.
        with (
            socket.create_server(("127.0.0.1", port)) as listener,
            socket.socket(socket.AF_UNIX) as host,
        ):
            host.connect(f"/proc/self/fd/{folder}/{handover.name}")
            socket.send_fds(host, [b"."], [listener.fileno()])

    if __name__ == "__main__":
        mode, handover, port, *command = sys.argv[1:]
        try:
            if mode == "make":
                make_network()
            hand_over_listener(Path(handover), int(port))
        except OSError as error:
            sys.exit(f"Cannot make a network namespace: {error}")
        os.execvp(command[0], command)
