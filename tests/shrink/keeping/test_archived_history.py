"""An archived session reads as it did in its store, and nothing is restored for it."""

import json
import shutil
from datetime import timedelta

import pytest
from support import langgraph_graphs as graphs
from support.archives import describe_tree, flip, packs_by_size
from support.coding_agents import small_store

from agentfootprint import Archive, Selection, UsageError, list_sessions, plan_prune, read_history
from agentfootprint.cli.main import run


def prune(store, archive, *ids, **options):
    now = {"quiet_for": timedelta(), "grace": timedelta()}
    outcome = plan_prune(store, Selection(ids), archive=archive, **now, **options).apply()
    assert outcome.sessions and not (outcome.left or outcome.failures)
    return outcome


def ids_in(store):
    return [session.id for session in list_sessions(store).sessions]


def history(store, session=None):
    return read_history(store, session=session, isolate=False)


def by_session(found):
    sessions = {}
    for conversation in found.conversations:
        sessions.setdefault(conversation.session, []).append(conversation)
    return sessions


def assert_reads_the_same_once_pruned(store, archive):
    live, ids = by_session(history(store)), ids_in(store)
    assert live
    prune(store, archive, *ids)
    assert by_session(history(archive)) == live
    for session, conversations in live.items():
        assert history(archive, session).conversations == conversations
    return ids


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "repo")


@pytest.mark.parametrize(
    "agent",
    ["claude-code", "codex-branches", "gemini-cli", "opencode-branches", "opencode-1.1.34"],
)
def test_a_coding_agents_sessions_with_their_forks_and_sub_agents(agent, archive, tmp_path):
    assert_reads_the_same_once_pruned(small_store(agent, tmp_path / "store") / "home", archive)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "current/agno-25",
        "current/google-adk-25",
        "current/pydantic-ai-25",
        "current/langgraph-three-threads",
        "file-qa/openai-agents",
    ],
)
def test_the_frameworks_databases(name, stores, archive, tmp_path):
    store = shutil.copytree(stores / name, tmp_path / "store")
    for session in assert_reads_the_same_once_pruned(store, archive):
        assert history(archive, session).conversations


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def place(request, tmp_path):
    return request.getfixturevalue("postgres") if request.param == "postgres" else tmp_path / "db"


@pytest.mark.parametrize("snapshot_every", [None, 2])
@pytest.mark.parametrize("saver", [graphs.stock, graphs.compact])
def test_a_thread_that_went_in_two_trims_and_a_removal(saver, snapshot_every, place, archive):
    with saver(place) as opened:
        for name in "ab":
            graphs.talk(graphs.chat(opened, snapshot_every), 6, name)
    (live,) = history(place, "a").conversations
    for keep in (10, 2):
        prune(place, archive, "a", keep_checkpoints=keep)
    (older,) = history(archive, "a").conversations
    assert older.messages and older.messages == live.messages[: len(older.messages)]
    prune(place, archive, "a")
    assert history(archive, "a").conversations == [live]
    assert read_history(archive, session="a", step=2).conversations[0].messages == live.messages[:3]
    with pytest.raises(UsageError, match="no session 'b'"):
        history(archive, "b")


@pytest.fixture
def thread_store(tmp_path):
    with graphs.stock(tmp_path / "db") as saver:
        graphs.talk(graphs.chat(saver), 2, "a")
    return tmp_path / "db"


def test_the_command_reads_an_encrypted_archive_and_writes_nothing(
    thread_store, tmp_path, monkeypatch, capsys
):
    assert run(["history", str(thread_store), "--json"]) == 0
    live = json.loads(capsys.readouterr().out)
    prune(thread_store, Archive(tmp_path / "repo", "password"), "a")
    monkeypatch.setenv("AGENTFOOTPRINT_PASSWORD", "password")
    before = describe_tree(tmp_path)
    assert run(["history", str(tmp_path / "repo"), "--session", "a", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == live
    assert describe_tree(tmp_path) == before


def test_an_archive_of_files_alone_points_to_its_snapshots(thread_store, archive, tmp_path):
    archive.add(thread_store)
    with pytest.raises(UsageError, match=r"no pruned session.*--snapshot"):
        history(tmp_path / "repo")
    assert history(archive.snapshot()).conversations == history(thread_store).conversations


def test_damage_is_not_taken_for_a_missing_session(thread_store, archive, tmp_path):
    prune(thread_store, archive, "a")
    flip(packs_by_size(tmp_path / "repo")[-1], 0.9)
    assert run(["history", str(tmp_path / "repo"), "--session", "a"]) == 1


def test_an_id_that_was_used_again_gives_each_conversation_by_its_snapshot(tmp_path, archive):
    lives = {}
    for first in (0, 10):
        with graphs.stock(tmp_path / "db") as saver:
            graphs.talk(graphs.chat(saver), 1, "a", first)
        live = history(tmp_path / "db").conversations
        lives[prune(tmp_path / "db", archive, "a").snapshot] = live
    assert history(archive, "a").conversations == live
    for snapshot, conversations in lives.items():
        assert history(archive.snapshot(snapshot), "a").conversations == conversations
