import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.types import Command
from support.checkpoint_keys import AES_KEY, KEY, OTHER_KEY, keyed, langgraph_aes, readable
from support.langgraph_graphs import (
    chat,
    compact,
    count,
    encrypting,
    everything,
    query,
    stock,
    talk,
    text,
    thread,
    workflow,
)

from agentfootprint.checkpointer.migration.in_place.plan import plan_in_place
from agentfootprint.checkpointer.migration.keys import Keys
from agentfootprint.checkpointer.migration.run import migrate
from agentfootprint.cli.main import run as command
from agentfootprint.core.errors import UsageError

pytestmark = pytest.mark.slow

VARIABLES = {
    "key": "AGENTFOOTPRINT_CHECKPOINT_KEY",
    "new_key": "AGENTFOOTPRINT_NEW_CHECKPOINT_KEY",
    "aes": "LANGGRAPH_AES_KEY",
    "cipher": "AGENTFOOTPRINT_STOCK_CIPHER",
}


@pytest.fixture
def given(monkeypatch):
    """Puts just these keys into the environment."""

    def give(**values):
        for name, variable in VARIABLES.items():
            monkeypatch.delenv(variable, raising=False)
            if value := values.get(name):
                monkeypatch.setenv(variable, value.hex() if isinstance(value, bytes) else value)
        return Keys.from_environment()

    return give


def converse(saver):
    talk(chat(saver), 1, "chat")
    return everything(saver)


def convert_apart(place):
    """Convert beside an open saver. Two SQLite libraries in one process drop each other's locks."""
    words = ["-m", "agentfootprint", "migrate", place, "--in-place", "--yes"]
    subprocess.run([sys.executable, *words], check=True)


def resume(saver):
    return workflow(saver).invoke(Command(resume="yes"), thread())


@pytest.mark.parametrize("end", ["sqlite", "postgres"])
def test_from_langgraphs_encrypted_rows_and_back(new, kind, end, given):
    source, ours, back = new(kind), new(kind), new(end)
    with stock(source, langgraph_aes()) as saver:
        workflow(saver).invoke({"plan": ["work", "scatter", "work", "nested", "work"]}, thread())
        original = converse(saver)
    given(key=KEY, aes=AES_KEY)
    assert command(["migrate", source, ours]) == 0
    assert command(["migrate", ours, back, "--to", "stock"]) == 0
    assert readable(ours) == readable(back) == []
    assert count(ours, "content") > 0
    with (
        stock(source, langgraph_aes()) as first,
        keyed(ours) as second,
        stock(back, langgraph_aes()) as third,
    ):
        assert everything(second) == everything(third) == original
        assert resume(first) == resume(second) == resume(third)


def test_a_key_is_added_changed_and_taken_off(place, new, kind, given):
    with compact(place) as saver:
        original = converse(saver)
    for old, fresh in ((None, KEY), (KEY, OTHER_KEY), (OTHER_KEY, None)):
        keys = given(key=old, new_key=fresh or "none")
        result = migrate(place, place := new(kind), keys=keys)
        assert result.warnings == []
        assert bool(readable(place)) == (fresh is None)
        with keyed(place, fresh) as saver:
            assert everything(saver) == original
        with pytest.raises(UsageError, match="encrypted"), keyed(place, old):
            pass


def test_a_rotation_catches_up_and_only_with_the_same_keys(new, given):
    old, fresh = new("sqlite"), new("sqlite")
    with keyed(old) as saver:
        converse(saver)
        first = migrate(old, fresh, keys=given(key=KEY, new_key=OTHER_KEY))
        talk(chat(saver), 1, "chat", first=1)
        with pytest.raises(UsageError, match="another key"):
            migrate(old, fresh, keys=given(key=KEY, new_key=bytes(32)))
        second = migrate(old, fresh, keys=given(key=KEY, new_key=OTHER_KEY))
        assert first.copied + second.copied == second.checkpoints + second.writes
        with keyed(fresh, OTHER_KEY) as rotated:
            assert everything(rotated) == everything(saver)


def test_ciphertext_in_a_plain_compact_store_becomes_shared(place, new, kind, given):
    with compact(place, langgraph_aes()) as saver:
        original = converse(saver)
    migrate(place, ours := new(kind), keys=given(new_key=KEY, aes=AES_KEY))
    assert query(ours, "SELECT DISTINCT type FROM compact_checkpoints") == [("msgpack",)]
    with keyed(ours) as saver:
        assert everything(saver) == original


def test_langgraphs_key_alone_decrypts_nothing(new, given):
    with stock(source := new("sqlite"), langgraph_aes()) as saver:
        converse(saver)
    migrate(source, ours := new("sqlite"), keys=given(aes=AES_KEY))
    assert query(ours, "SELECT DISTINCT type FROM compact_checkpoints") == [("msgpack+aes",)]


def test_a_missing_or_wrong_langgraph_key_is_named_and_the_right_one_resumes(new, given):
    source, ours = new("sqlite"), new("sqlite")
    with stock(source, langgraph_aes()) as saver:
        original = converse(saver)
    for settings, cause in (
        ({}, "Set LANGGRAPH_AES_KEY"),
        ({"aes": "x" * 16}, "cannot be decrypted"),
        ({"aes": "short"}, "16, 24 or 32"),
        ({"cipher": "json:absent"}, "cannot be imported"),
        ({"cipher": "json:loads"}, "must name an EncryptedSerializer"),
    ):
        with pytest.raises(UsageError, match=cause):
            migrate(source, ours, keys=given(key=KEY, **settings))
    migrate(source, ours, keys=given(key=KEY, aes=AES_KEY))
    with keyed(ours) as saver:
        assert everything(saver) == original


def test_an_applications_own_cipher_is_used_both_ways(new, given, monkeypatch):
    monkeypatch.setitem(sys.modules, "application", SimpleNamespace(serde=encrypting()))
    source, ours, back = new("sqlite"), new("sqlite"), new("sqlite")
    with stock(source, encrypting()) as saver:
        original = converse(saver)
    keys = given(key=KEY, cipher="application:serde")
    migrate(source, ours, keys=keys)
    migrate(ours, back, "stock", keys=keys)
    assert readable(back) == []
    with keyed(ours) as first, stock(back, encrypting()) as second:
        assert everything(first) == everything(second) == original


def test_plain_text_is_written_only_when_asked_for(new, given):
    ours, back = new("sqlite"), new("sqlite")
    with keyed(ours) as saver:
        original = converse(saver)
    for settings, cause in (
        ({"aes": AES_KEY}, "no key was given"),
        ({"key": OTHER_KEY, "aes": AES_KEY}, "another key"),
        ({"key": KEY}, "NEW_CHECKPOINT_KEY=none"),
        ({"key": KEY, "new_key": OTHER_KEY}, "no use for"),
    ):
        with pytest.raises(UsageError, match=cause):
            migrate(ours, back, "stock", keys=given(**settings))
        assert not Path(back).exists()
    migrate(ours, back, "stock", keys=given(key=KEY, new_key="none"))
    with stock(back) as saver:
        assert everything(saver) == original
    with pytest.raises(
        UsageError, match="not encrypted"
    ):  # It must not pass for an encrypted copy.
        migrate(ours, back, "stock", keys=given(key=KEY, aes=AES_KEY))


def test_outputs_that_an_early_langgraph_left_in_metadata_are_pointed_out(new, kind, given):
    with stock(source := new(kind)) as saver:
        converse(saver)
    assert plan_in_place(source, keys=given(key=KEY)).forecast.warnings[1:] == []
    query(source, "UPDATE checkpoints SET metadata = ?", json.dumps({"writes": {"node": "text"}}))
    plain = new(kind)
    assert migrate(source, plain).warnings == []
    (warning,) = migrate(plain, new("sqlite"), keys=given(new_key=KEY)).warnings
    assert "without the key" in warning
    assert warning in plan_in_place(source, keys=given(key=KEY)).forecast.warnings


def test_a_copy_never_leaves_an_adopted_databases_other_threads_behind(new, given):
    with stock(source := new("sqlite")) as saver:
        converse(saver)
    with keyed(source, adopt=True), pytest.raises(UsageError, match="--in-place"):
        migrate(source, new("sqlite"), "stock", keys=given(key=KEY, aes=AES_KEY))


def test_encrypted_rows_are_converted_in_place_and_back(place, given):
    with stock(place, langgraph_aes()) as saver:
        converse(saver)
    given(key=KEY, aes=AES_KEY)
    with keyed(place, adopt=True, serde=langgraph_aes()) as saver:
        talk(chat(saver), 1, "chat", first=1)
        convert_apart(place)
        assert query(place, "SELECT DISTINCT type FROM compact_checkpoints") == [("msgpack",)]
        talk(chat(saver), 1, "chat", first=2)
        original = everything(saver)
        assert readable(place) == []
    assert command(["migrate", place, "--in-place", "--yes", "--to", "stock"]) == 0
    assert readable(place) == []
    with stock(place, langgraph_aes()) as saver:
        assert everything(saver) == original


def test_plain_rows_that_are_encrypted_in_place_leave_the_file(new, given):
    with stock(place := new("sqlite")) as saver:
        converse(saver)
    secret = text("answer")[:24].encode()
    assert secret in Path(place).read_bytes()
    given(key=KEY)
    assert command(["migrate", place, "--in-place", "--yes"]) == 0
    assert secret not in b"".join(file.read_bytes() for file in Path(place).parent.iterdir())


def test_langgraphs_ciphertext_inside_a_keyed_store_can_go_back(new, given):
    with stock(place := new("sqlite"), langgraph_aes()) as saver:
        converse(saver)
        talk(chat(saver), 1, "other")
    given(key=KEY, aes=AES_KEY)
    with keyed(place, adopt=True, serde=langgraph_aes()) as saver:
        query(place, "UPDATE compact_settings SET value = 'compact' WHERE name = 'new_threads'")
        saver.copy_thread("chat", "copy")
        assert query(place, "SELECT DISTINCT type FROM compact_checkpoints") == [("msgpack+aes",)]
        original = everything(saver)
    assert command(["migrate", place, "--in-place", "--yes", "--to", "stock"]) == 0
    with stock(place, langgraph_aes()) as saver:
        assert everything(saver) == original


def test_a_stock_version_never_gives_away_a_hash_of_an_encrypted_value(new, given):
    with keyed(ours := new("sqlite")) as saver:
        for value in (["first"], ["edited in place"]):
            fields = {"channel_values": {"a": value}, "channel_versions": {"a": "1.0"}}
            saver.put(thread(), empty_checkpoint() | fields, {}, {})
        original = everything(saver)
    versions = set()
    for back in (new("postgres"), new("postgres")):
        migrate(ours, back, "stock", keys=given(key=KEY, aes=AES_KEY))
        versions.update(query(back, "SELECT version FROM checkpoint_blobs"))
        with stock(back, langgraph_aes()) as saver:
            assert everything(saver) == original
    assert len(versions) == 3
