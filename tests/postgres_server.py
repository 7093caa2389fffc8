"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

PASSWORD = "correct-horse"


def program(name):
    """Debian keeps the server's programs off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), shutil.which(name)][0]
    if found is None:
        pytest.skip("needs PostgreSQL's server programs")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_server():
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(name, *arguments):
            command = [program(name), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        call("initdb", "-U", "agent", "-A", "scram-sha-256", "--pwfile=password", "-NE", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c autovacuum=off"
        call("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://agent:{PASSWORD}@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


def new_database(server):
    name = f"db_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"
