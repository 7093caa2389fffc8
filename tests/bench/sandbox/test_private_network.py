"""The network in which a coding agent reaches the endpoint and nothing else."""

import json
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from random import Random
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from agentfootprint.bench.sandbox.confinement import installation_folders
from agentfootprint.bench.sandbox.isolation import check_isolation
from agentfootprint.bench.sandbox.process import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Namespaces are Linux's.")

KINDS = ["process", "bubblewrap", pytest.param("container", marks=pytest.mark.slow)]
PROGRAMS = {"bubblewrap": "bwrap", "container": "podman"}
TRY_PORTS = """
import json, os, socket, sys

def reaches(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", int(port))) == 0

interfaces = [line.split(":")[0].strip() for line in open("/proc/net/route")][1:]
print(json.dumps([list(map(reaches, sys.argv[1:])), interfaces, os.getuid()]))
"""
SEND_MUCH = """
import hashlib, random, socket, sys
from concurrent.futures import ThreadPoolExecutor

def exchange(seed):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as client:
        client.sendall(random.Random(seed).randbytes(3_000_000))
        client.shutdown(socket.SHUT_WR)
        return hashlib.sha256(client.makefile("rb").read()).hexdigest()

print(*ThreadPoolExecutor(4).map(exchange, range(4)))
"""


class Reverser(StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read()[::-1])


@pytest.fixture
def endpoint_port():
    with ThreadingTCPServer(("127.0.0.1", 0), Reverser) as server, ThreadPoolExecutor(1) as thread:
        thread.submit(server.serve_forever, 0.01)
        yield server.server_address[1]
        server.shutdown()


def output_of(tmp_path, script, *arguments, **options):
    sandbox, log = Sandbox(tmp_path / "sandbox"), tmp_path / "log"
    sandbox.create()
    log.write_text("")
    command = [sys.executable, "-I", "-S", "-c", script, *map(str, arguments)]
    python = list(installation_folders(Path(sys.executable)))
    assert sandbox.run(command, {}, log, 120, readable=python, **options) == 0, log.read_text()
    return log.read_text().splitlines()[-1]


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_endpoint_can_be_reached(tmp_path, endpoint_port, kind):
    if kind in PROGRAMS and not shutil.which(PROGRAMS[kind]):
        pytest.skip(f"{PROGRAMS[kind]} is not installed.")
    check_isolation(kind)
    with socket.create_server(("127.0.0.1", 0)) as second:
        ports = endpoint_port, second.getsockname()[1]
        shared = json.loads(output_of(tmp_path, TRY_PORTS, *ports, isolation=kind))
        private = json.loads(
            output_of(tmp_path, TRY_PORTS, *ports, isolation=kind, only_port=endpoint_port)
        )
    reached, _, user = shared
    assert reached == [True, True]
    assert private == [[True, False], [], user]


def test_large_exchanges_at_once_arrive_whole(tmp_path, endpoint_port):
    found = output_of(tmp_path, SEND_MUCH, endpoint_port, only_port=endpoint_port)
    replies = (Random(seed).randbytes(3_000_000)[::-1] for seed in range(4))
    assert found.split() == [sha256(reply).hexdigest() for reply in replies]


def test_a_temporary_folder_may_have_a_long_path(tmp_path, endpoint_port, monkeypatch):
    deep = tmp_path / ("d" * 150)
    deep.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    found = output_of(tmp_path, TRY_PORTS, endpoint_port, only_port=endpoint_port)
    assert json.loads(found)[0] == [True]
    assert not any(deep.iterdir())
