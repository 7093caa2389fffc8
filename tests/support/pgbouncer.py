"""A PgBouncer of the tests' own, on loopback, in transaction mode."""

import os
import shutil
import signal
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import pytest

from support.postgres_server import free_port, server_folder, server_process, through

__all__ = ["pgbouncer", "through"]

# Taking the server's connections in turn shows up whatever counts on staying in one session.
_SETTINGS = """
[databases]
* = host={server.hostname} port={server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_round_robin = 1
default_pool_size = {pool_size}
max_client_conn = 500
server_idle_timeout = 2
"""


@contextmanager
def pgbouncer(server_url, pool_size=5):
    """Gives `server_url` as it is reached through PgBouncer, which serves every database there."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    program = shutil.which("pgbouncer", path=path) or pytest.skip("needs PgBouncer")
    server, port = urlsplit(server_url), free_port()
    url = through(server_url, f"//127.0.0.1:{port}")
    with server_folder() as folder:
        (folder / "users").write_text(f'"{server.username}" "{unquote(server.password)}"\n')
        settings = _SETTINGS.format(server=server, port=port, pool_size=pool_size)
        (folder / "pgbouncer.ini").write_text(settings)
        with server_process([program, "pgbouncer.ini"], folder, url, signal.SIGKILL):
            yield url
