"""Kills, other writers, damage and the wrong database."""

import random
import shutil
import subprocess
import sys
import time

import pytest
from support.files import digest_tree
from support.langgraph_graphs import (
    chat,
    compact,
    count,
    everything,
    query,
    stock,
    talk,
    text,
    thread,
)
from support.postgres_server import PASSWORD, free_port

from agentfootprint import FootprintError

WRITER = """
import random, sys
from agentfootprint.checkpointer import CompactSaver
from langgraph.checkpoint.base import empty_checkpoint

place, name, steps = sys.argv[1:]
with CompactSaver.from_conn_string(place) as saver:
    config, items = {"configurable": {"thread_id": name}}, []
    for step in range(int(steps)):
        items.append(random.Random(step).randbytes(1000).hex())
        checkpoint = empty_checkpoint() | {"channel_values": {"items": items}}
        config = saver.put(config, checkpoint, {"step": step}, {})
        saver.put_writes(config, [("a", items[-1]), ("b", items[-9:])], "task")
        print(step, flush=True)
"""


def start_writer(place, name, steps):
    command = [sys.executable, "-c", WRITER, place, name, str(steps)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def whole_steps(saver, name):
    """It checks every checkpoint that the thread has."""
    found = list(saver.list(thread(name)))[::-1]
    items = [text(step) for step in range(len(found))]
    for step, each in enumerate(found):
        assert each.checkpoint["channel_values"] == {"items": items[: step + 1]}
        writes = [("task", "a", items[step]), ("task", "b", items[: step + 1][-9:])]
        assert each.pending_writes == writes or (each is found[-1] and not each.pending_writes)
    return sum(bool(each.pending_writes) for each in found)


def test_after_a_kill_every_acknowledged_checkpoint_reads_back(place):
    writers = {str(n): start_writer(place, str(n), 10**6) for n in range(4)}
    acknowledged = {}
    for name, writer in writers.items():
        lines = writer.stdout.readline()
        time.sleep(random.Random(name).uniform(0.02, 0.1))
        writer.kill()
        acknowledged[name] = len((lines + writer.communicate()[0]).split())
    with compact(place) as saver:
        for name, steps in acknowledged.items():
            assert whole_steps(saver, name) >= steps > 0


@pytest.mark.slow
def test_processes_write_the_same_content_while_another_deletes_it(place):
    writers = [start_writer(place, str(n), 80) for n in range(3)]
    with compact(place) as saver:
        while any(writer.poll() is None for writer in writers):
            saver.copy_thread("0", "doomed")
            whole_steps(saver, "doomed")
            saver.delete_thread("doomed")
        assert [len(writer.communicate()[0].split()) for writer in writers] == [80] * 3
        for name in "012":
            assert whole_steps(saver, name) == 80
            saver.delete_thread(name)
    assert count(place, "content") == 0


def test_a_dropped_connection_is_made_again(postgres):
    with compact(postgres) as saver:
        talk(chat(saver), 2)
        latest = saver.get_tuple(thread())
        for use in (saver.get_tuple, lambda _: saver.put_writes(latest.config, [("a", 1)], "x")):
            query(
                postgres,
                """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                   WHERE datname = current_database() AND pid <> pg_backend_pid()""",
            )
            use(thread())
        assert saver.get_tuple(thread()).pending_writes == [("x", "a", 1)]


def states(place, snapshot_every=None):
    with compact(place) as saver:
        return [state.values for state in chat(saver, snapshot_every).get_state_history(thread())]


FIRST = "(SELECT min({0}) FROM compact_{1})"


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM compact_content WHERE digest IN (SELECT digest FROM compact_content LIMIT 3)",
        "UPDATE compact_content SET body = (SELECT body FROM compact_content LIMIT 1)",
        "UPDATE compact_content SET refs = digest",
        "UPDATE compact_checkpoints SET parent_checkpoint_id = NULL",
        "UPDATE compact_writes SET channel = 'other'",
        "DELETE FROM compact_writes WHERE checkpoint_id = "
        + FIRST.format("checkpoint_id", "writes"),
        "DELETE FROM compact_checkpoints WHERE parent_checkpoint_id IS NULL",
        "DROP TABLE compact_holds",
        "DELETE FROM compact_format",
    ],
)
def test_damaged_rows_raise(place, damage):
    with compact(place) as saver:
        talk(chat(saver, 50), 3)
    query(place, damage)
    with pytest.raises(FootprintError, match="damaged"):
        states(place, 50)


@pytest.mark.slow
def test_a_flipped_byte_never_yields_a_wrong_state(tmp_path):
    with compact(good := tmp_path / "good") as saver:
        talk(chat(saver), 4)
        expected = {t.config["configurable"]["checkpoint_id"]: t for t in saver.list(thread())}
    data, caught = good.read_bytes(), 0
    for at in random.Random(0).sample([at for at, byte in enumerate(data) if byte], 150):
        (bad := tmp_path / str(at)).write_bytes(data[:at] + bytes([data[at] ^ 16]) + data[at + 1 :])
        try:
            with compact(bad) as saver:
                for found in saver.list(thread()):
                    original = expected[found.config["configurable"]["checkpoint_id"]]
                    assert found[:4] == original[:4]
        except FootprintError:
            caught += 1
    assert caught > 75


def test_a_stock_database_is_left_alone_and_the_command_is_given(place):
    with stock(place) as saver:
        talk(chat(saver), 2)
        before = everything(saver)
    with pytest.raises(FootprintError, match="agentfootprint migrate ") as caught, compact(place):
        pass
    assert PASSWORD not in str(caught.value)
    with pytest.raises(Exception, match="compact_format"):
        count(place, "format")
    with stock(place) as saver:
        assert everything(saver) == before


@pytest.mark.parametrize("name", ["langgraph-killed-5", "langgraph-killed-25"])
def test_a_killed_stock_database_keeps_its_log(stores, tmp_path, name):
    folder = shutil.copytree(stores / "current" / name, tmp_path / name)
    before = digest_tree(folder)
    with pytest.raises(FootprintError, match="agentfootprint migrate "):
        compact(next(folder.glob("*.sqlite"))).get_tuple(thread())
    assert digest_tree(folder) == before


def test_a_newer_format_is_refused(place):
    compact(place).setup()
    query(place, "UPDATE compact_format SET version = 3")
    with pytest.raises(FootprintError, match=r"format 3.*Upgrade"):
        states(place)


def test_places_that_cannot_be_used_are_explained(tmp_path):
    (tmp_path / "notes").write_text("not a database" * 100)
    for place, cause in {
        tmp_path / "no" / "folder.db": "folder does not exist",
        tmp_path: "it is a folder",
        tmp_path / "notes": "not a database",
        "redis://localhost": "SQLite file or at postgresql",
        f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/db": "refused",
    }.items():
        with pytest.raises(FootprintError, match=cause) as caught:
            states(place)
        assert PASSWORD not in str(caught.value)


def test_a_closed_saver_says_so():
    with compact(":memory:") as saver:
        talk(chat(saver), 1)
    with pytest.raises(FootprintError, match="closed"):
        saver.get_tuple(thread())
