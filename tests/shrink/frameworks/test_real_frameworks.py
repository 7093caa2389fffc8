"""Prune and restore the store of each real framework, which then goes on as if untouched."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from support.erasing import assert_gone, erase, files_with, said_in
from support.pruning import ids_in, new_archive, prune, restore

from agentfootprint import Selection
from agentfootprint.bench.adapters.adapter import Adapter, check_answered, read_answers
from agentfootprint.bench.environments import ensure_environment
from agentfootprint.bench.folders import TrialFolder
from agentfootprint.bench.setups import pin_framework
from agentfootprint.bench.tasks.task import Question, Task
from agentfootprint.model.endpoint import serve
from agentfootprint.model.scripted import MODEL_NAME, ScriptedModel

pytestmark = pytest.mark.slow  # Builds each framework's environment.

HERE = Path(__file__).parent
CODES = {"kept": "QX-1111", "gone": "ZV-2222"}


def opening(session):
    return Question(session, f"What code does {session}.txt hold?", CODES[session])


def recalling(session, qid=None):
    """The model can answer it only from the session's history."""
    return Question(qid or session, f"Say the {session} code again.", CODES[session])


class Application:
    """A framework's driver, on one store."""

    def __init__(self, name, pins, variant, folder):
        framework = pin_framework(name, pins).framework
        if variant:
            framework = replace(framework, further_pins=HERE / "sqlalchemy_pins.txt")
        adapter = Adapter.for_driver(framework, ensure_environment(framework, pins))
        command = (*adapter.command[:-1], str(HERE / "turns_driver.py"))
        self.adapter, self.folder = replace(adapter, command=command), TrialFolder(folder)
        driver = HERE / "openai_sessions_driver.py" if variant else framework.driver
        self.variables = {"TURNS_DRIVER": str(driver), "FOOTPRINT_VARIANT": variant}
        self.folder.renew()
        self.folder.task.mkdir()
        self.home = self.folder.sandbox.home
        self.corpus = {f"{name}.txt": f"{code}\n".encode() * 500 for name, code in CODES.items()}
        for name, content in self.corpus.items():
            (self.folder.sandbox.workspace / name).write_bytes(content)

    def ask(self, *questions):
        """Put the questions in a new process. Gives each one's first request to the model."""
        task = Task("prune", "prune", self.corpus, questions)
        task.write_questions(self.folder.task)
        self.folder.requests.unlink(missing_ok=True)
        with serve(ScriptedModel(task.answer_key()), self.folder.requests) as endpoint:
            options = {"model": MODEL_NAME, "timeout": 300, "variables": self.variables}
            self.adapter.call("run", self.folder, endpoint_url=endpoint.url, **options)
        check_answered(task, read_answers(self.folder.answers))
        lines = self.folder.requests.read_text().splitlines()
        return [json.loads(next(line for line in lines if q.question in line)) for q in questions]

    def tables_with(self, text):
        (database,) = (path for path in self.home.iterdir() if path.suffix in (".db", ".sqlite"))
        with closing(sqlite3.connect(database)) as db:
            assert db.execute("PRAGMA foreign_key_check").fetchall() == []
            rows = (line for line in db.iterdump() if line.startswith("INSERT"))
            return {row.split('"')[1] for row in rows if text in row}


@pytest.mark.parametrize(
    ("name", "pins", "variant"),
    [
        ("openai-agents", "current", ""),
        ("openai-agents", "current", "advanced"),
        ("openai-agents", "current", "sqlalchemy"),
        ("agno", "current", ""),
        ("agno", "paper", ""),
        ("google-adk", "current", ""),
        ("pydantic-ai", "current", ""),
    ],
)
def test_kept_and_restored_sessions_resume_with_the_same_request(tmp_path, name, pins, variant):
    app = Application(name, pins, variant, tmp_path / "trial")
    rehearsals = [recalling(session, f"rehearse {session}") for session in CODES]
    *_, of_kept, of_gone = app.ask(*map(opening, CODES), *rehearsals)
    assert CODES["kept"] in str(of_kept) and CODES["gone"] in str(of_gone)

    archive = new_archive(tmp_path)
    gone, kept = ids_in(app.home)
    assert prune(app.home, archive, gone).sessions == [gone]
    assert ids_in(app.home) == [kept]
    assert app.tables_with("gone") <= {"session_clear_generations"}
    assert app.tables_with(CODES["gone"]) == set()
    assert app.ask(recalling("kept")) == [of_kept]

    assert restore(app.home, archive, gone).sessions == [gone]
    assert app.ask(recalling("gone")) == [of_gone]

    said, rows = said_in(app.home), app.tables_with(CODES["kept"])
    assert files_with(app.home, CODES["gone"])
    receipt = erase(app.home, Selection(gone))
    assert (receipt.sessions, receipt.left, len(receipt.checked)) == ([gone], [], 1)
    assert_gone(app.home, CODES["gone"])
    assert said_in(app.home) == {name: each for name, each in said.items() if "gone" not in name}
    assert app.tables_with(CODES["kept"]) == rows
