"""Databases written when the format was fixed. `stock.sqlite` holds the same checkpoints."""

import shutil

import pytest
from langgraph.types import Command
from support.langgraph_graphs import chat, compact, everything, query, stock, talk, thread, workflow
from support.paths import GOLDEN
from support.postgres_server import load_dump

from agentfootprint import FootprintError
from agentfootprint.core.zstd import zstd


@pytest.fixture
def golden(tmp_path):
    for packed in (GOLDEN / "checkpoints-1").iterdir():
        with zstd.open(packed) as source, (tmp_path / packed.stem).open("wb") as target:
            shutil.copyfileobj(source, target)
    return tmp_path


def test_version_1_opens_whole_and_goes_on(golden, new, kind):
    place = golden / "compact.sqlite"
    if kind == "postgres":
        load_dump(place := new("postgres"), golden / "compact.sql")
    with stock(golden / "stock.sqlite") as theirs, compact(place) as ours:
        assert everything(ours) == everything(theirs) != {}
        resumed = [workflow(s).invoke(Command(resume="yes"), thread()) for s in (ours, theirs)]
        assert resumed[0] == resumed[1]
        assert len(talk(chat(ours), 1, "chat", first=12)["messages"]) == 26


def test_a_later_version_is_refused(golden):
    query(golden / "compact.sqlite", "UPDATE compact_format SET version = 3")
    with pytest.raises(FootprintError, match="format 3"), compact(golden / "compact.sqlite"):
        pass
