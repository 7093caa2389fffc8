"""Prune and restore the store of each real framework, which then goes on as if untouched."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from support.pruning import ids_in, new_archive, prune, restore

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


class Application:
    """A framework's driver, run once for each turn on one store."""

    def __init__(self, name, pins, variant, folder):
        framework = pin_framework(name, pins).framework
        if variant:
            framework = replace(framework, further_pins=HERE / "sqlalchemy_pins.txt")
        self.adapter = Adapter.for_driver(framework, ensure_environment(framework, pins))
        if variant:
            command = (*self.adapter.command[:-1], str(HERE / "openai_sessions_driver.py"))
            self.adapter = replace(self.adapter, command=command)
        self.variant, self.folder = variant, TrialFolder(folder)
        self.folder.renew()
        self.folder.task.mkdir()
        self.home = self.folder.sandbox.home
        for session, code in CODES.items():
            (self.folder.sandbox.workspace / f"{session}.txt").write_text(f"{code}\n" * 500)

    def begin(self, session):
        self._ask(session, f"What code does {session}.txt hold?")

    def resume(self, session):
        """The request with which it goes on. The model can only answer from the history."""
        return self._ask(session, "Say that code again.")

    def _ask(self, session, question):
        corpus = {path.name: path.read_bytes() for path in self.folder.sandbox.workspace.iterdir()}
        task = Task("prune", "prune", corpus, (Question(0, question, CODES[session]),))
        task.write_questions(self.folder.task)
        self.folder.requests.unlink(missing_ok=True)
        variables = {"FOOTPRINT_SESSION": session, "FOOTPRINT_VARIANT": self.variant}
        with serve(ScriptedModel(task.answer_key()), self.folder.requests) as endpoint:
            options = {"model": MODEL_NAME, "timeout": 300, "variables": variables}
            self.adapter.call("run", self.folder, endpoint_url=endpoint.url, **options)
        check_answered(task, read_answers(self.folder.answers))
        return json.loads(self.folder.requests.read_bytes().splitlines()[0])

    def stored_text(self):
        (database,) = (path for path in self.home.iterdir() if path.suffix in (".db", ".sqlite"))
        with closing(sqlite3.connect(database)) as db:
            assert db.execute("PRAGMA foreign_key_check").fetchall() == []
            return "\n".join(db.iterdump())


@pytest.mark.parametrize(
    ("name", "pins", "variant"),
    [
        ("openai-agents", "current", ""),
        ("openai-agents", "paper", ""),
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
    for session in CODES:
        app.begin(session)
    untouched = shutil.copytree(app.home, tmp_path / "untouched")
    expected = {session: app.resume(session) for session in CODES}
    assert all(code in str(expected[session]) for session, code in CODES.items())
    shutil.rmtree(app.home)
    untouched.rename(app.home)

    archive = new_archive(tmp_path)
    gone, kept = ids_in(app.home)
    assert prune(app.home, archive, gone).sessions == [gone]
    assert ids_in(app.home) == [kept]
    assert CODES["gone"] not in app.stored_text() and "'gone'" not in app.stored_text().replace(
        """INSERT INTO "session_clear_generations" VALUES('gone'""", ""
    )
    assert app.resume("kept") == expected["kept"]

    assert restore(app.home, archive, gone).sessions == [gone]
    assert app.resume("gone") == expected["gone"]
    assert CODES["kept"] in app.stored_text()
