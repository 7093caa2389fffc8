"""A Redis server of the tests' own, on loopback, which asks for a password."""

import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager

import pytest
import redis

from agentfootprint.bench.trials.database import free_port

PASSWORD = "correct-horse"


@contextmanager
def running_server(program="redis-server", *options):
    """Gives the URL of a server, with no database's number in it."""
    path, port = shutil.which(program) or pytest.skip(f"needs {program}"), free_port()
    url = f"redis://:{PASSWORD}@127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(prefix="agentfootprint-redis-") as folder:
        settings = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        settings += ["--requirepass", PASSWORD, "--unixsocket", f"{folder}/socket", *options]
        process = subprocess.Popen([path, *settings], stdout=subprocess.DEVNULL)
        try:
            while not _answers(url):
                assert process.poll() is None, f"{program} did not start"
                time.sleep(0.02)
            yield url
        finally:
            process.kill()
            process.wait()


def client_of(url):
    return redis.Redis.from_url(url, protocol=2)


def _answers(url):
    try:
        with client_of(url) as client:
            return client.ping()
    except redis.ConnectionError:
        return False
