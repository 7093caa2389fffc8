import json
import sqlite3
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st
from support.neutral_store import Neutraliser

NEUTRALISER = Neutraliser(["What is the code of my locker?"], {"/home/ada": "/xxxxxxxx"})
PIECES = [
    "You are",
    " an agent",
    " that helps",
    "n",
    "u00e9",
    " ",
    "\n",
    '"',
    "\\",
    "é",
    "<b>",
    "7",
]


def test_prose_goes_and_all_else_stays():
    text = (
        '<note>Always be brief in /home/ada/a.txt: What is the code of my locker?</note> {"k": 1}'
    )
    assert NEUTRALISER.text(text) == (
        '<note>xxxxxx xx xxxxx xx /xxxxxxxx/a.txt: What is the code of my locker?</note> {"k": 1}'
    )


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.booleans())
def test_a_text_changes_alike_however_it_is_escaped(text, only_ascii):
    stored = json.dumps(json.dumps(text, ensure_ascii=only_ascii))
    neutral = NEUTRALISER.text(stored)
    assert len(neutral) == len(stored)
    assert json.loads(json.loads(neutral)) == NEUTRALISER.text(text)


def test_a_database_keeps_no_trace_of_prose(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.db")) as database, database:
        database.execute("CREATE TABLE prompts (text)")
        database.execute("INSERT INTO prompts VALUES (?)", ["You are a careful agent. " * 1000])
    NEUTRALISER.folder(tmp_path)
    content = (tmp_path / "store.db").read_bytes()
    assert b"careful" not in content and b"xxx xxx x xxxxxxx" in content
