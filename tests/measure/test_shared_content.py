"""Whose CompactSaver's content is, in a scan by session."""

from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage
from support.langgraph_graphs import chat, compact, query, text, thread
from support.postgres_server import DATABASE_KINDS, new_database

from agentfootprint import scan


def content_by_session(place):
    tables = scan(place, by=["table", "session"]).breakdown
    (content,) = (table for table in tables if table.name.endswith("compact_content"))
    assert sum(row.bytes for row in content.children) == content.bytes
    return {row.name: (row.count, row.bytes) for row in content.children if row.count}


@pytest.mark.slow
@pytest.mark.parametrize("kind", DATABASE_KINDS)
def test_a_piece_is_its_one_threads_or_else_shared(kind, request, tmp_path):
    place = str(tmp_path / "checkpoints.sqlite")
    if kind == "postgres":
        place = new_database(request.getfixturevalue("postgres_server"))
    with compact(place) as saver:
        for name, size in ("small", 40_000), ("large", 160_000):
            said = [HumanMessage(text("rules", 80_000), id="0"), HumanMessage(text(name, size))]
            chat(saver).invoke({"messages": said}, thread(name))
    query(place, "INSERT INTO compact_content VALUES (?, ?, ?)", bytes(20), b"", b"\x91\xc4\x00")

    found = content_by_session(place)

    assert found.keys() == {"small", "large", "(shared)", "(none)"} and found["(none)"][0] == 1
    sizes = [found[name][1] / found["small"][1] for name in ("(shared)", "large")]
    assert sizes == pytest.approx([2, 4], rel=0.15)


def test_damaged_claims_do_not_end_the_scan(tmp_path):
    place = str(tmp_path / "checkpoints.sqlite")
    with compact(place) as saver:
        chat(saver).invoke({"messages": [HumanMessage(text("said"))]}, thread())
    ((size,),) = query(place, "PRAGMA page_size")
    pages = query(place, "SELECT rootpage FROM sqlite_master WHERE tbl_name = 'compact_holds'")
    with Path(place).open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * size)
            file.write(b"\xff" * size)

    found = scan(place, by=["table", "session"], isolate=False)

    plain = scan(place, by=["table"], isolate=False)
    assert found.undecoded and found.undecoded == plain.undecoded
