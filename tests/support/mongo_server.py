"""A MongoDB server of the tests' own, on loopback, which asks for a password."""

import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from pymongo import MongoClient

from agentfootprint.bench.trials.database import free_port

PASSWORD = "correct-horse"


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}, which conda-forge has")


@contextmanager
def running_server():
    """Gives the URL of a server, with no database in it."""
    mongod, port = program("mongod"), free_port()
    with tempfile.TemporaryDirectory(prefix="agentfootprint-mongo-") as folder:
        log = Path(folder, "log")
        options = f"--auth --bind_ip=127.0.0.1 --port={port} --nounixsocket"
        options += " --wiredTigerCacheSizeGB=0.25 --setParameter=enableTestCommands=1"
        options += " --setParameter=diagnosticDataCollectionEnabled=false"
        command = [mongod, "--dbpath", folder, "--logpath", log, *options.split()]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        try:
            with MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=60_000) as client:
                # The server lets a client on loopback create its first user.
                client.admin.command("createUser", "agent", pwd=PASSWORD, roles=["root"])
            yield f"mongodb://agent:{PASSWORD}@127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


def new_database(server):
    """The URL of a database that nothing has written to."""
    return f"{server}/db_{uuid.uuid4().hex}?authSource=admin"


@contextmanager
def opened(url):
    """The driver's own object for the database at `url`."""
    with MongoClient(url) as client:
        yield client.get_default_database()


def saver_at(url, **options):
    """LangGraph's own saver on the database at `url`, as a context manager."""
    from langgraph.checkpoint.mongodb import MongoDBSaver

    return MongoDBSaver.from_conn_string(url, urlsplit(url).path[1:], **options)
