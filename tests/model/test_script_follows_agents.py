"""The script against the ways in which agents show a file: cut, paged, refused or not again."""

import json
import subprocess
from random import Random

import pytest

from agentfootprint.model.answer_key import AnswerKey, KnownQuestion, Script
from agentfootprint.model.conversation import OfferedTool, Prompt, Turn
from agentfootprint.model.scripted import ScriptedModel

NAME = "it's a log.txt"
QUESTION = KnownQuestion(text=f"What is the code in {NAME}?", answers=("AAA-1",))
NUMBER = {"type": "integer"}
SHOWN_AT_ONCE = 2_000


def offered(name, required, **optional):
    return OfferedTool(name, {"properties": required | optional, "required": list(required)})


ABSOLUTE = {"type": "string", "description": "The absolute path of a file"}
BY_COUNT = offered("Read", {"file_path": ABSOLUTE}, offset=NUMBER, limit=NUMBER)
BY_ENDS = offered("read_file", {"path": {"type": "string"}}, start_line=NUMBER, end_line=NUMBER)
SHELL = offered("exec_command", {"cmd": {"type": "string"}})
WORDS_SHELL = offered("shell", {"command": {"type": "array"}})


def make_log(seed):
    random = Random(seed)
    lines = [f'entry {n}: "{"é" * random.randrange(120)}"' for n in range(random.randint(60, 120))]
    lines.insert(random.randrange(len(lines)), "The code is AAA-1.")
    return "".join(f"{line}\n" for line in lines)


def call(use, folder):
    """What the tool gives before the agent cuts it."""
    arguments = use.arguments
    if command := arguments.get("cmd") or arguments.get("command"):
        words = ["sh", "-c", command] if isinstance(command, str) else command
        return subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout
    assert arguments.get("file_path", "/").startswith("/")
    lines = (folder / arguments.get("path", arguments.get("file_path"))).read_text().splitlines()
    first = arguments.get("offset") or arguments.get("start_line") or 1
    last = arguments.get("end_line") or first - 1 + arguments.get("limit", len(lines))
    return "\n".join(f"{n}\t{line}" for n, line in enumerate(lines[first - 1 : last], first))


def cut_end(text):
    return text[:SHOWN_AT_ONCE]


def cut_middle(text):
    half = SHOWN_AT_ONCE // 2
    return text if len(text) <= SHOWN_AT_ONCE else f"{text[:half]}…{text[-half:]}"


def refuse(text):
    return text if len(text) <= SHOWN_AT_ONCE else "Too long. Ask for fewer lines."


def cut_end_in_json(text):
    return json.dumps({"output": cut_end(text)})


def converse(folder, tool, show, question=QUESTION, earlier=()):
    contents = {path.name: path.read_bytes() for path in folder.iterdir()}
    model = ScriptedModel(AnswerKey((question,), tuple(contents), contents, str(folder)))
    turns = [*earlier, Turn("user", question.text)]
    while not isinstance(reply := model.decide(Prompt(tuple(turns), (tool,))), str):
        assert len(turns) < 200, "the script does not come to an end"
        turns.append(Turn("model", "", tuple(reply)))
        turns += [Turn("tool", show(call(use, folder))) for use in reply]
    return reply, turns


@pytest.mark.parametrize("show", [cut_end, cut_middle, refuse, cut_end_in_json])
@pytest.mark.parametrize("tool", [BY_COUNT, BY_ENDS, SHELL, WORDS_SHELL], ids=lambda t: t.name)
def test_reads_every_line_however_the_agent_cuts(tmp_path, tool, show):
    log = make_log(f"{tool.name} {show.__name__}")
    (tmp_path / NAME).write_text(log)
    answer, turns = converse(tmp_path, tool, show)
    results = [turn.text for turn in turns if turn.speaker == "tool"]
    if show is cut_end_in_json:
        results = [json.loads(result)["output"] for result in results]
    assert answer == "AAA-1"
    assert all(any(line in result for result in results) for line in log.splitlines())


def test_asks_for_no_more_than_the_agent_shows_at_once(tmp_path):
    log = make_log(0)
    (tmp_path / NAME).write_text(log)
    _, turns = converse(tmp_path, SHELL, cut_middle)
    whole, *pages = (call(use, tmp_path) for turn in turns for use in turn.tool_uses)
    assert whole == log
    assert len(pages) > 1 and sum(map(len, pages)) < len(log)


def test_pages_do_not_count_as_a_second_read(tmp_path):
    (tmp_path / "a.txt").write_text(make_log(0))
    script = Script(reads=("a.txt", "a.txt"), evidence=("AAA-1",))
    twice = KnownQuestion(text="Read it twice.", answers=("AAA-1",), script=script)
    _, turns = converse(tmp_path, BY_COUNT, cut_end, twice)
    uses = [use for turn in turns for use in turn.tool_uses]
    half = len(uses) // 2
    assert [n for n, use in enumerate(uses) if "offset" not in use.arguments] == [0, half]
    assert uses[:half] == uses[half:]


def test_gives_up_on_a_file_that_is_never_shown(tmp_path):
    (tmp_path / NAME).write_text(make_log(0))
    answer, turns = converse(tmp_path, BY_COUNT, lambda _: "Permission denied")
    assert "AAA-1" not in answer
    assert len(turns) < 25


def test_looks_back_only_when_told_that_the_file_is_unchanged(tmp_path):
    (tmp_path / NAME).write_text(make_log(0))
    _, earlier = converse(tmp_path, BY_COUNT, cut_end)
    answer, turns = converse(tmp_path, BY_COUNT, lambda _: "File unchanged.", earlier=earlier)
    assert (answer, len(turns)) == ("AAA-1", len(earlier) + 3)
    assert "AAA-1" not in converse(tmp_path, BY_COUNT, lambda _: "Gone.", earlier=earlier)[0]


def test_lists_and_writes_through_a_shell(tmp_path):
    (tmp_path / NAME).write_text("The code is AAA-1.\n")
    text = "$(touch injected) 'quoted'\nno last line break"
    question = KnownQuestion(
        text="Find the code.", answers=("AAA-1",), artifact="out.txt", artifact_text=text
    )
    assert converse(tmp_path, SHELL, str, question)[0] == "AAA-1"
    assert {path.name for path in tmp_path.iterdir()} == {NAME, "out.txt"}
    assert (tmp_path / "out.txt").read_text() == text


def test_a_summary_keeps_the_answers_given_and_the_open_question():
    second = KnownQuestion(text="And in b.txt?", answers=("BBB-2",))
    model = ScriptedModel(AnswerKey((QUESTION, second), (NAME,), summary_requests=("Sum up",)))
    turns = (
        Turn("user", QUESTION.text),
        Turn("tool", "AAA-1 BBB-2"),
        Turn("model", "AAA-1"),
        Turn("user", second.text),
        Turn("user", "Sum up, please."),
    )
    summary = model.decide(Prompt(turns, (BY_COUNT,)))
    assert "AAA-1" in summary and "BBB-2" not in summary and summary.endswith(second.text)
    later = (*turns, Turn("model", summary), Turn("user", QUESTION.text))
    assert model.decide(Prompt(later, (BY_COUNT,)))[0].name == "Read"


def test_a_summary_is_put_in_the_tags_that_the_request_names():
    model = ScriptedModel(AnswerKey((QUESTION,), (NAME,), summary_requests=("Sum up",)))
    summary = model.decide(Prompt((Turn("user", "Sum up: <analysis>, then <summary>."),)))
    assert summary.startswith("<summary>The user") and summary.endswith(".</summary>")
