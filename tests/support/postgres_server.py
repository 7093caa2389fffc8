"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from agentfootprint.bench.trials.database import (
    create_database,
    find_server_program,
    free_port,
    throwaway_server,
)
from agentfootprint.core.waiting import Wait

__all__ = [
    "DATABASE_KINDS",
    "PASSWORD",
    "SERVER_USER",
    "free_port",
    "load_dump",
    "new_database",
    "program",
    "running_server",
    "server_folder",
    "server_process",
    "through",
]

PASSWORD = "correct-horse"
SERVER_USER = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # They refuse root.
# The parameters of a test that runs on both databases. Only one of them needs a server.
DATABASE_KINDS = ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)]


def program(name):
    return find_server_program(name) or pytest.skip("needs PostgreSQL's server programs")


def running_server():
    return throwaway_server(PASSWORD, ["autovacuum=off"])


def new_database(server):
    return create_database(server, f"db_{uuid.uuid4().hex}")


def load_dump(url, path):
    command = [program("psql"), "--quiet", "--file", path, url]
    subprocess.run(command, check=True, capture_output=True)


def through(url, *servers):
    """`url`, with the hosts and ports of other URLs in the place of its own."""
    parts = urlsplit(url)
    login = parts.netloc.rpartition("@")[0]
    hosts = ",".join(urlsplit(server).netloc.rpartition("@")[2] for server in servers)
    return parts._replace(netloc=f"{login}@{hosts}").geturl()


@contextmanager
def server_folder():
    """A temporary folder that belongs to `SERVER_USER`."""
    with tempfile.TemporaryDirectory(prefix="agentfootprint-server-") as name:
        if SERVER_USER:
            shutil.chown(name, SERVER_USER)
        yield Path(name)


@contextmanager
def server_process(command, folder, url, stop_signal):
    """Runs a server's program, from when `url` takes connections until the block ends."""
    with (folder / "log").open("ab") as log:
        process = subprocess.Popen(command, cwd=folder, user=SERVER_USER, stdout=log, stderr=log)
    try:
        wait = Wait(f"{command[0]} to start", 60, usual_seconds=60)
        while not _takes_connections(url):
            assert process.poll() is None, (folder / "log").read_text()
            wait.pause()
        yield process
    finally:
        process.send_signal(stop_signal)
        process.wait()


def _takes_connections(url):
    try:
        psycopg.connect(url, dbname="postgres").close()
    except psycopg.OperationalError:
        return False
    return True
