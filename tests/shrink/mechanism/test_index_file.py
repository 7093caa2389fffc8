"""Rewriting an index that its tool goes on writing."""

import json
import os
import sys
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.processes import wait_until
from support.prunable import prune, restore, select, uid

from agentfootprint.shrink.holders.index_file import Index, rewrite

MEMBERS = st.lists(st.lists(st.text('[], \n"a')) | st.dictionaries(st.text("]a"), st.integers()))


def without_first(index):
    return Index(index.lines[1:], index.opening, index.closing)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "index.jsonl").write_bytes(b"1\n2\n")
    return tmp_path / "index.jsonl"


@given(st.lists(st.sampled_from([b"\n", b"\r\n", b"{}", b"\xff", b" "])).map(b"".join))
def test_any_lines_are_written_as_they_were_read(data):
    assert Index.parse(Path("a.jsonl"), data).encode() == data


@given(MEMBERS, st.sampled_from([None, 0, 2]))
def test_an_array_keeps_its_layout(members, indent):
    def dumped(items):
        return json.dumps(items, indent=indent, separators=(",", ":")).encode()

    index = Index.parse(Path("a.json"), dumped(members))
    assert index.encode() == dumped(members)
    assert without_first(index).encode() == dumped(members[1:])


def test_a_line_that_is_appended_during_the_edit_is_kept(path):
    def edit(index):
        with path.open("ab") as file:
            file.write(b"3\n")
        return without_first(index)

    rewrite(path, edit)
    assert path.read_bytes() == b"2\n3\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells of such a writer.")
def test_a_line_that_is_written_to_the_replaced_file_is_carried_over(path):
    writer, replaced = path.open("ab"), path.stat().st_ino

    def write_late():
        wait_until(lambda: path.stat().st_ino != replaced)
        time.sleep(0.2)
        with writer:
            writer.write(b"3\n")

    late = threading.Thread(target=write_late)
    late.start()
    rewrite(path, without_first)
    late.join()
    assert path.read_bytes() == b"2\n3\n"


def test_an_array_that_its_tool_rewrites_meanwhile_is_edited_again(tmp_path):
    path = tmp_path / "logs.json"
    path.write_text("[1,2]")

    def edit(index):
        if len(index.lines) == 2:
            path.write_text("[1,2,3]")
        return without_first(index)

    rewrite(path, edit)
    assert path.read_text() == "[2,3]"


@pytest.mark.skipif(sys.platform == "win32", reason="It has no modes or owners.")
def test_mode_owner_and_time_are_kept(path):
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    rewrite(path, without_first)
    for name in ("st_mode", "st_uid", "st_gid", "st_mtime_ns"):
        assert getattr(path.stat(), name) == getattr(before, name)
    assert [each.name for each in path.parent.iterdir()] == [path.name]


def test_lines_come_back_to_an_index_that_was_deleted(home, archive):
    prune(home, select(4), archive)
    (home / "history.jsonl").unlink()
    restore(home, archive, 4)
    lines = map(json.loads, (home / "history.jsonl").read_text().splitlines())
    assert [line["session_id"] for line in lines] == [uid(4), uid(5), uid(4)]
