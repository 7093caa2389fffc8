"""What the saver and migrate take for a place, and the commands that name one."""

import shlex
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.langgraph_graphs import chat, compact, query, stock, talk, thread
from support.postgres_server import PASSWORD
from support.scans import scan_here

from agentfootprint import FootprintError
from agentfootprint.bench.trials.database import throwaway_server
from agentfootprint.checkpointer.databases.connection_strings import locate, name_of
from agentfootprint.cli.main import run


@pytest.fixture
def socket_url(postgres_programs, monkeypatch):
    """A stock store in the schema `app` of the database `db`, with an empty twin `db_compact`."""
    # Relative to the server's own data folder, where it may write.
    with throwaway_server(PASSWORD, ["unix_socket_directories=.", "fsync=off"]) as server:
        ((folder,),) = query(f"{server}/postgres", "SHOW data_directory")
        for name in ("db", "db_compact"):
            query(f"{server}/postgres", f"CREATE DATABASE {name}")
            query(f"{server}/{name}", "CREATE SCHEMA app")
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        yield (
            f"postgresql:///db?host={folder}&port={urlsplit(server).port}&user=agent"
            f"&password={PASSWORD}&options=-c%20search_path%3Dapp"
        )


def test_suggested_commands_connect_and_hold_no_password(socket_url, tmp_path):
    with stock(socket_url) as saver:
        talk(chat(saver), 25)
    with pytest.raises(FootprintError) as refusal, compact(socket_url):
        pass
    advised = scan_here(socket_url).findings[0].alternative.partition("run: ")[2]
    (given,) = (line for line in str(refusal.value).splitlines() if line.startswith("  "))
    for command in (given, advised):
        assert PASSWORD not in command
        _, *arguments = shlex.split(command.replace("NEW_DATABASE_URL", str(tmp_path / "new")))
        assert run(arguments) == 0
        with compact(arguments[-1]) as saver:
            assert len(chat(saver).get_state(thread()).values["messages"]) == 50


@pytest.mark.parametrize(
    ("given", "name"),
    [
        (f"postgresql+psycopg://me:{PASSWORD}@db1/app", "postgresql://me@db1/app"),
        (f" postgres://me:{PASSWORD}@db1/app", "postgresql://me@db1/app"),
        (
            f"connect_timeout=3 password={PASSWORD} dbname=app",
            "postgresql:///app?connect_timeout=3",
        ),
        ("postgres:///db?options=-csearch_path=a", "postgresql:///db?options=-csearch_path%3Da"),
        ("host=db1", "postgresql://db1/"),
        ("sqlite:///store.db", str(Path("store.db").resolve())),
        ("sqlite:///:memory:", ":memory:"),
    ],
)
def test_spellings_of_a_place(given, name):
    assert name_of(locate(given)) == name


@pytest.mark.parametrize(
    "given",
    [
        Path(f"postgresql://me:{PASSWORD}@db1/app"),
        f"mysql://me:{PASSWORD}@db1/app",
        f"jdbc:postgresql://db1/app?password={PASSWORD}",
        f"me:{PASSWORD}@db1:5432/app",
        "s3://bucket/store.db",
    ],
)
def test_other_addresses_are_refused_without_their_password(given):
    with pytest.raises(FootprintError, match="address") as caught:
        compact(given)
    assert PASSWORD not in str(caught.value)
