"""`history` on the files that the real pg_dump writes."""

import gzip
import subprocess
from contextlib import suppress

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.langgraph_graphs import chat, compact, stock, talk
from support.postgres_server import new_database, program

from agentfootprint.cli.main import run
from agentfootprint.core.zstd import zstd
from agentfootprint.measure.conversations.rebuild import read_history
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.files.tree import Folder
from agentfootprint.sources.pg_dump.files import read_dump
from agentfootprint.sources.pg_dump.script import DumpedRow, Script
from agentfootprint.sources.pg_dump.statements import DamagedDumpError
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.servers.postgres.server import PostgresServer

slow = pytest.mark.slow
HEADER = b"--\n-- PostgreSQL database dump\n--\n"
FOOTER = b"--\n-- PostgreSQL database dump complete\n--\n"
AWKWARD = "it's; -- café\r\n\\.\n\t\\N \\x41 $$ \"\nINSERT INTO t VALUES (1);\n"


def dump(url, path, *flags):
    subprocess.run([program("pg_dump"), "--no-sync", f"--file={path}", *flags, url], check=True)
    return path


def messages_of(store):
    history = read_history(store, isolate=False)
    assert not history.warnings
    return {each.session: each.messages for each in history.conversations}


def rows_in(batches):
    return [(batch.table, row) for batch in batches for row in batch.values]


def read(path, limits=None):
    (file,) = Folder(path).files()
    return list(read_dump(file, Allowance(limits or Limits()), None))


@pytest.fixture(scope="module")
def database(postgres_server):
    """Threads of both kinds, beside names, values and statements that could mislead a parser."""
    url = new_database(postgres_server)
    with stock(url) as saver:
        talk(chat(saver), 3, "007")
        talk(chat(saver, snapshot_every=2), 3, "delta")
    with psycopg.connect(url) as db:
        db.execute("""
            CREATE SCHEMA "Odd.one";
            CREATE TABLE "Odd.one"."a ""b"" (c);" (
                "x, y" text DEFAULT ');' CHECK ("x, y" <> '('), n bigint, f float8, yes boolean,
                raw bytea, list int[], price numeric(5, 2));
            CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $f$ BEGIN -- it's
INSERT INTO public.checkpoints VALUES ('no row'); END $f$""")
        db.execute(
            """INSERT INTO "Odd.one"."a ""b"" (c);" VALUES
               (%s, -5, -1.5e-20, true, %s, '{1,2}', -1.5),
               ('', NULL, 'Infinity', false, '', NULL, 0)""",
            [AWKWARD, bytes(range(256))],
        )
    return url


@slow
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--inserts",
        "--column-inserts --rows-per-insert=7 --quote-all-identifiers",
        "--clean --create --verbose --encoding=LATIN1",
        "--compress=6",
    ],
)
def test_a_dump_has_the_servers_rows_and_conversations(database, flags, tmp_path):
    path = dump(database, tmp_path / "dump", *flags.split())
    with PostgresServer(database).connect() as view:
        assert rows_in(read(path)) == rows_in(view.read_in_order(Limits(), None))
    assert messages_of(path) == messages_of(database)
    assert [len(each) for each in messages_of(path).values()] == [6, 6]


@slow
@pytest.mark.parametrize("flags", ["", "--inserts"])
def test_old_ways_of_escaping(database, flags, tmp_path):
    old = f"{database}?options=-cbytea_output%3Descape%20-cstandard_conforming_strings%3Doff"
    path = dump(old, tmp_path / "old", *flags.split())
    assert rows_in(read(path)) == rows_in(read(dump(database, tmp_path / "new")))


@slow
def test_a_dump_of_data_alone(database, tmp_path):
    for flags in [], ["--column-inserts"]:
        path = dump(database, tmp_path / "dump", "--data-only", *flags)
        assert messages_of(path) == messages_of(database)
    nameless = read_history(dump(database, path, "--data-only", "--inserts"), isolate=False)
    assert "--column-inserts" in nameless.warnings[0]


@slow
def test_a_dump_as_it_was_saved_elsewhere(database, tmp_path):
    clean = dump(database, tmp_path / "dump", "--inserts")
    on_windows = clean.read_bytes().replace(b"\n", b"\r\n")
    in_powershell = on_windows.decode().encode("utf-16")
    for data in on_windows, b"\xef\xbb\xbf" + on_windows, zstd.compress(in_powershell):
        (tmp_path / "saved").write_bytes(data)
        assert rows_in(read(tmp_path / "saved")) == rows_in(read(clean))
        assert messages_of(tmp_path / "saved") == messages_of(clean)


@slow
@pytest.mark.parametrize("flags", ["", "--data-only"])
def test_a_dump_of_compact_saver(postgres, flags, tmp_path):
    with compact(postgres) as saver:
        talk(chat(saver), 4)
    found = messages_of(dump(postgres, tmp_path / "dump", *flags.split()))
    assert found == messages_of(postgres)
    assert len(found["t"]) == 8


@slow
@pytest.mark.parametrize("form", ["custom", "directory", "tar"])
def test_other_formats_are_named_with_the_way_out(database, form, tmp_path, capsys):
    path = dump(database, tmp_path / "dump", f"--format={form}")
    assert run(["history", str(path)]) == 3
    assert "pg_restore" in capsys.readouterr().err


def test_the_shared_dump_whole_and_cut_short(stores, tmp_path):
    path = stores / "current/langgraph-postgres-dump-25/dump.sql"
    (whole,) = messages_of(path).values()
    assert sum(message.role == "user" for message in whole) == 25

    start = path.read_bytes()[:300_000]
    for data in start, gzip.compress(start, 1)[:-20]:
        (tmp_path / "cut").write_bytes(data)
        history = read_history(tmp_path / "cut", isolate=False)
        assert not history.complete
        assert "damaged: the dump" in history.warnings[0]


def test_a_row_that_does_not_fit_is_reported_and_the_rest_are_read(tmp_path):
    table = b"CREATE TABLE t (n integer);\nCOPY t (n) FROM stdin;\n1\nx\n2\t2\n3\n\\.\n"
    (tmp_path / "dump").write_bytes(HEADER + table + FOOTER)
    found = read(tmp_path / "dump")
    batches = [each for each in found if isinstance(each, Batch)]
    assert rows_in(batches) == [("t", {"n": 1}), ("t", {"n": 3})]
    assert [each.reason for each in found if isinstance(each, Gap)] == ["damaged"] * 2


@pytest.mark.parametrize("filling", [b"x", b"\n", b"'\n"])
def test_a_bomb_meets_a_limit(filling, tmp_path):
    (tmp_path / "dump").write_bytes(gzip.compress(HEADER + filling * (1 << 21)))
    limits = Limits(record_bytes=1 << 16, expansion_bytes=1 << 20, expansion_ratio=1)
    assert [gap.reason for gap in read(tmp_path / "dump", limits)] == ["limit"]


@settings(max_examples=50)
@given(st.lists(st.text("a';\n\\-$\"(),", max_size=12), min_size=1, max_size=3))
def test_any_text_comes_back_from_an_insert(texts):
    rows = ",\n".join("('{}')".format(text.replace("'", "''")) for text in texts)
    lines = f"INSERT INTO t (a) VALUES {rows};\n".encode().splitlines(keepends=True)
    assert list(Script(iter(lines), 1000).rows()) == [DumpedRow("t", ("a",), [t]) for t in texts]


_PIECES = ["CREATE TABLE t (", "COPY t (a) FROM stdin;\n", "INSERT INTO t ", "a integer", "a bytea"]
_PIECES += [*"();,'\"\n\t.1", ");\n", "\\.\n", "\\x", "$$", "SET client_encoding = 'hex';\n"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(_PIECES), max_size=14))
def test_nonsense_gives_rows_that_fit_or_is_called_damage(pieces):
    lines = "".join(pieces).encode().splitlines(keepends=True)
    with suppress(DamagedDumpError):
        for row in Script(iter(lines), 1000).rows():
            assert isinstance(row, Gap) or len(row.cells) == len(row.columns)
