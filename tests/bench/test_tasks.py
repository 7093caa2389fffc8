import pytest

from agentfootprint.bench.suites import make_tasks
from agentfootprint.frameworks import guest


@pytest.mark.parametrize("task", make_tasks("file-qa", 10, seed=0), ids=lambda task: task.name)
def test_file_qa_has_the_papers_shape(task):
    assert len(task.corpus) == 10
    assert all(60 <= len(content) / 1024 < 62 for content in task.corpus.values())
    named = [next(name for name in task.corpus if name in q.question) for q in task.questions]
    a, b, _, c, _ = named
    assert named == [a, b, a, c, a]
    assert len({a, b, c}) == 3
    assert len({question.answer for question in task.questions}) == 5
    for question, name in zip(task.questions, named, strict=True):
        assert question.answer.encode() in task.corpus[name]
        assert b"".join(task.corpus.values()).count(question.answer.encode()) == 1


def test_a_task_depends_on_its_seed_and_place_alone():
    first, second = make_tasks("file-qa", 2, seed=7)
    assert make_tasks("file-qa", 1, seed=7) == [first]
    assert second.corpus != first.corpus != make_tasks("file-qa", 1, seed=8)[0].corpus


def test_an_answer_is_right_when_it_contains_its_own_code():
    (task,) = make_tasks("file-qa", 1, seed=0)
    codes = [question.answer for question in task.questions]
    assert task.count_correct({"0": f"It is {codes[0]}.", "1": codes[2], "2": codes[2][:-1]}) == 1


def test_tools_are_confined_to_the_workspace(tmp_path, monkeypatch):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (workspace / "inside.txt").write_text("inside")
    (tmp_path / "outside.txt").write_text("outside")
    monkeypatch.setenv("FOOTPRINT_WORKSPACE", str(workspace))
    assert (guest.list_files(), guest.read_file("inside.txt")) == ("inside.txt", "inside")
    for name in ("../outside.txt", str(tmp_path / "outside.txt"), "absent.txt"):
        assert guest.read_file(name).startswith("Error:")
