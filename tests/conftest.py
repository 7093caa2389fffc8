import logging
import os
import signal
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from hypothesis import settings

SHARED = Path(__file__).parents[2] / "shared" / "data"

os.environ["LANGSMITH_TRACING"] = "false"
# A background job inherits an ignored SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report


def unpack(name, tmp_path_factory):
    archive = SHARED / f"{name}.tar.zst"
    if not archive.exists():
        pytest.skip(f"needs ../shared/data/{archive.name}")
    folder = tmp_path_factory.mktemp("shared")
    subprocess.run(["tar", "-I", "zstd --long=27", "-xf", archive], cwd=folder, check=True)
    return folder / name


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    """Stores that the real frameworks wrote. Copy one before opening it in the ordinary way."""
    return unpack("stores", tmp_path_factory)


@pytest.fixture(scope="session")
def public(tmp_path_factory):
    """Files that other people's agents wrote."""
    return unpack("public", tmp_path_factory)


@pytest.fixture(scope="session")
def known(tmp_path_factory):
    """Stores whose right answers are known by construction."""
    from known_stores import build_all

    return build_all(tmp_path_factory.mktemp("known"))


@pytest.fixture(scope="session")
def postgres_server():
    from postgres_server import running_server

    with running_server() as url:
        yield url


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty database on a real server."""
    from postgres_server import new_database

    return new_database(postgres_server)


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
    from dask_cluster import DaskCluster

    with DaskCluster(tmp_path / "cluster") as started:
        yield started
