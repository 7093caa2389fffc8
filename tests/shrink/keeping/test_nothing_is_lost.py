"""Narrow gaps through which a byte could end up in neither the store nor the archive."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from support.prunable import codex_home, contents, plan, restore, rollout, select, uid

from agentfootprint import Archive

_RUN_EACH_LINE = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    db.execute(line).fetchall()
    print(flush=True)
"""


@pytest.fixture
def home(tmp_path):
    return codex_home(tmp_path, size=200)


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


@contextmanager
def application(database):
    """Another process that keeps the database open, and runs the statements that it is given."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _RUN_EACH_LINE, database], **pipes) as process:

        def run(statement):
            print(statement, file=process.stdin, flush=True)
            assert process.stdout.readline()

        run("SELECT * FROM sqlite_master")
        yield run


def test_a_row_that_differed_only_while_it_was_archived_is_not_lost(home, archive):
    before = contents(home)
    titles = {"Archiving": "passing", "Reading back": "title 6"}
    with application(home / "state_5.sqlite") as run:

        def meddle(step, *_):
            if step in titles:
                run(f"UPDATE threads SET title = '{titles[step]}' WHERE id = '{uid(6)}'")

        outcome = plan(home, select(6), archive).apply(meddle)
    if outcome.sessions:
        restore(home, archive, 6)
    assert contents(home) == before


@pytest.mark.skipif(sys.platform != "linux", reason="Others can only list what is open.")
def test_a_file_that_is_opened_just_before_its_turn_stays(home, archive):
    with ExitStack() as files:
        opened = []

        def resume_the_parent(step, done, _):
            if (step, done) == ("Removing", 1):  # Its fork has gone, and open files were listed.
                opened.append(files.enter_context(rollout(home, 2).open("a")))

        outcome = plan(home, select(2, 3), archive).apply(resume_the_parent)
        opened[0].write("a new turn\n")
    assert outcome.sessions == [uid(3)]
    assert rollout(home, 2).read_text().endswith("a new turn\n")
