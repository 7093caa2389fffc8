"""The fixtures that several folders use. `support/selection.py` says which tests are slow."""

import json
import logging
import os
import shutil
import signal
import tempfile
from types import SimpleNamespace
from urllib.request import Request, urlopen

import obstore.store
import pytest
from hypothesis import settings
from support.files import write_jsonl
from support.known_stores import build_all, make_document
from support.pgbouncer import pgbouncer
from support.postgres_server import new_database, program, running_server
from support.shared_data import NO_SHARED_FOLDER, shared_file, unpack
from support.workbench import Workbench

from agentfootprint.cli.main import run

pytest_plugins = ["support.selection"]

os.environ["LANGSMITH_TRACING"] = "false"
# A background job inherits an ignored SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program, so the only skip that it allows is that of a lone clone."""
    report = yield
    if report.skipped and os.environ.get("CI") and NO_SHARED_FOLDER not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    """Stores that the real frameworks wrote. Copy one before opening it in the ordinary way."""
    return unpack("stores", tmp_path_factory)


@pytest.fixture(scope="session")
def public(tmp_path_factory):
    """Files that other people's agents wrote."""
    return unpack("public", tmp_path_factory)


@pytest.fixture(scope="session")
def swebench_table():
    """The table of SWE-bench submissions that the paper studies."""
    return shared_file("swebench_verified.csv")


@pytest.fixture(scope="session")
def known(tmp_path_factory):
    """Stores whose right answers are known by construction."""
    return build_all(tmp_path_factory.mktemp("known"))


@pytest.fixture(scope="session")
def postgres_programs():
    """Skips the test unless PostgreSQL is installed."""
    program("initdb")


@pytest.fixture(scope="session")
def postgres_server(postgres_programs):
    with running_server() as url:
        yield url


@pytest.fixture(scope="session")
def pgbouncer_server(postgres_server):
    """PgBouncer in transaction mode, in front of every database of `postgres_server`."""
    with pgbouncer(postgres_server) as url:
        yield url


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty database on a real server."""
    return new_database(postgres_server)


@pytest.fixture(scope="session")
def mongo_server():
    from support.mongo_server import running_server

    with running_server() as url:
        yield url


@pytest.fixture
def mongo(mongo_server):
    """The URL of a new, empty database on a real MongoDB server."""
    from support.mongo_server import new_database

    return new_database(mongo_server)


@pytest.fixture(scope="module")
def s3():
    """The address of an S3 server on loopback that holds `bucket`. AWS_* variables point at it."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    urlopen(Request(f"{endpoint}/bucket", method="PUT")).close()
    with pytest.MonkeyPatch.context() as patch:
        # With keys given, the client looks for no other source of credentials.
        settings = {"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b", "REGION": "us-east-1"}
        for name, value in (settings | {"ENDPOINT_URL": endpoint}).items():
            patch.setenv(f"AWS_{name}", value)
        yield endpoint
    server.stop()


@pytest.fixture
def cluster(tmp_path):
    """A Dask scheduler of the test's own, with no worker yet."""
    from support.dask_cluster import DaskCluster

    with DaskCluster(tmp_path / "cluster") as started:
        yield started


@pytest.fixture(scope="module")
def fleet(stores, tmp_path_factory):
    """Real databases, and logs that repeat one another, some with names that URLs must escape."""
    folder = tmp_path_factory.mktemp("fleet")
    shutil.copytree(stores / "current/langgraph-killed-5", folder / "killed")
    shutil.copytree(stores / "file-qa/langgraph", folder / "quiet")
    for name in ("plain", "50% [ü] #1+?", "a%20b"):
        records = ({"text": make_document(4000, f"{n}")} for n in range(300))
        write_jsonl(folder / "logs" / f"{name}.jsonl", records)
    (folder / "empty").touch()
    return folder


@pytest.fixture(scope="module")
def fleet_url(fleet, s3):
    store = obstore.store.from_url("s3://bucket/fleet", client_options={"allow_http": True})
    for path in filter(lambda path: path.is_file(), fleet.rglob("*")):
        store.put(path.relative_to(fleet).as_posix(), path.read_bytes())
    return "s3://bucket/fleet"


@pytest.fixture
def workbench(tmp_path):
    return Workbench(tmp_path)


@pytest.fixture(scope="module")
def shared_workbench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("bench"))


@pytest.fixture
def run_here(tmp_path, monkeypatch, capfd):
    """`agentfootprint run --json` in this process, in a working folder and a home of its own."""
    for name in ("work", "home", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))

    def run_command(*arguments):
        code = run(["run", "--json", "--fresh-home", *arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, result=json.loads(out or "null"), said=out + err)

    return run_command
