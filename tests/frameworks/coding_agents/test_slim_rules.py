"""What `slim` takes from Claude Code's and Codex's stores, and what it leaves.

Codex 0.177.3 wrote `codex-compactions`: one session in each history mode, with four turns and a
compaction between each two. Its paths and provider were renamed, and its databases left out.
"""

import json
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pytest
from support import field_stores
from support.agent_waste import older_rollout, plant_waste, records_of, roll_back, slim
from support.coding_agents import small_store
from support.files import digest_tree, write_jsonl

from agentfootprint import Archive, list_sessions, plan_restore, plan_slim, read_history
from agentfootprint.frameworks.json_lines import edited

LONG = "0123456789" * 100
CUT = LONG[:200] + "\n[shortened by agentfootprint slim]"
SESSION = "00000000-0000-4000-8000-000000000000"


def conversations(store):
    return read_history(store, isolate=False).conversations


@pytest.mark.parametrize(
    ("shape", "ratio"),
    [(field_stores.bulk.one_huge_result, 10), (field_stores.resaved.compacted_images, 4)],
)
def test_a_field_store_shrinks_and_ends_as_before(shape, ratio, tmp_path):
    store = field_stores.build(shape, tmp_path, faulty=True) / "store"
    last = conversations(store)[-1]
    outcome = slim(store)
    assert outcome.before >= ratio * outcome.after
    assert conversations(store)[-1] == last


def test_claude_code_reads_as_before_and_comes_back_whole(tmp_path):
    home, archive = small_store("claude-code", tmp_path) / "home", Archive(tmp_path / "archive")
    plant_waste("claude-code", home, list_sessions(home).sessions[0].id)
    files, said = digest_tree(home), read_history(home, isolate=False)

    outcome = slim(home, archive)
    assert len(outcome.rules) == 3
    assert read_history(home, isolate=False) == said
    assert slim(home).changed == []
    assert plan_restore(home, archive, snapshot=outcome.snapshot).apply().failures == []
    assert digest_tree(home) == files


def result_row(result, block_type="tool_result"):
    block = {"type": block_type, "tool_use_id": "call", "content": LONG, "text": LONG}
    row = {"type": "user", "uuid": "u", "parentUuid": None, "isSidechain": False}
    message = {"role": "user", "content": [block]}
    return row | {"sessionId": SESSION, "message": message, "toolUseResult": result}


def test_only_the_bulk_of_known_results_goes(tmp_path):
    shapes = [
        lambda shown, _: {"stdout": shown, "stderr": shown, "persistedOutputPath": LONG},
        lambda _, unshown: {"type": "text", "file": {"content": unshown, "numLines": 1}},
        lambda _, unshown: {"type": "image", "file": {"base64": unshown}},
        lambda _, unshown: {"originalFile": unshown, "structuredPatch": [{"lines": [LONG]}]},
        lambda shown, _: {"mode": "content", "content": shown, "numLines": 1},
        lambda shown, _: [{"type": "text", "text": shown}],
        lambda _, unshown: [{"type": "image", "source": {"data": unshown}}],
        lambda *_: {"agentId": "a1", "content": [{"type": "text", "text": LONG}]},
        lambda *_: {"stdout": None, "stderr": "short"},
        lambda *_: LONG,
        lambda *_: None,
    ]
    rows = [result_row(shape(LONG, LONG)) for shape in shapes]
    sub_agent = write_jsonl(tmp_path / f"projects/-p/{SESSION}/subagents/agent-a1.jsonl", rows)
    output = write_jsonl(tmp_path / f"projects/-p/{SESSION}/tool-results/out.jsonl", rows)
    slim(tmp_path)
    assert records_of(sub_agent) == [result_row(shape(CUT, "")) for shape in shapes]
    assert records_of(output) == rows


def test_a_result_that_is_the_only_copy_leaves_its_file_alone(tmp_path):
    command = {"stdout": LONG, "stderr": ""}
    rows = [result_row(command), result_row(command, "text")]
    transcript = write_jsonl(tmp_path / f"projects/-p/{SESSION}.jsonl", rows)
    (left,) = slim(tmp_path).left
    assert "not recognised" in left.why
    assert records_of(transcript) == rows


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            b'{"goes":1,"half":"\\ud83d","e":"\xc3\xa9"}\r\n',
            b'{"half":"\\ud83d","e":"\xc3\xa9"}\r\n',
        ),
        (b'{"goes":1,"n":123456789012345678901234567890}', b'{"n":123456789012345678901234567890}'),
        (b'{"goes":1,"n":1e999}\n', None),
        (b'{"goes":1,"torn', None),
        (b'{"goes":1,"latin":"\xe9"}\n', None),
        (b'["goes"]\n', None),
    ],
)
def test_an_edit_changes_nothing_else_in_a_line(line, expected):
    assert edited(line, lambda record: bool(record.pop("goes"))) == (expected or line)


@pytest.fixture
def compacted(tmp_path):
    return small_store("codex-compactions", tmp_path) / "home"


def histories(rollout):
    compactions = (line["payload"] for line in records_of(rollout) if line["type"] == "compacted")
    return [each.get("replacement_history") for each in compactions]


@pytest.mark.parametrize(("undone", "dropped"), [(0, 2), (1, 1), (2, 0), (9, 0)])
def test_a_compaction_goes_only_for_one_that_no_rollback_reaches(compacted, undone, dropped):
    rollout = older_rollout(compacted)
    roll_back(rollout, undone)
    before = histories(rollout)
    slim(compacted)
    assert histories(rollout) == [None] * dropped + before[dropped:]


def test_a_rollout_that_offsets_point_into_is_left(compacted):
    (paginated,) = set(compacted.rglob("rollout-*")) - {older_rollout(compacted)}
    before = paginated.read_bytes()
    (left,) = slim(compacted).left
    assert left.name.endswith(paginated.name) and "byte offset" in left.why
    assert paginated.read_bytes() == before


def test_an_encrypted_summary_stays_and_history_knows_what_it_lacks(compacted):
    lines = records_of(rollout := older_rollout(compacted))
    summary = {"type": "compaction", "encrypted_content": "sealed"}
    for line in lines:
        if line["type"] == "compacted":
            line["payload"]["replacement_history"][-1] = summary
    last = histories(write_jsonl(rollout, lines))[-1]
    slim(compacted)
    assert histories(rollout) == [[summary], [summary], last]
    assert [each.whole for each in conversations(rollout)] == [True, False, False, True]
    assert slim(compacted).changed == []


def test_an_unknown_history_mode_is_left(compacted):
    rollout = older_rollout(compacted)
    rollout.write_text(text := rollout.read_text().replace('"legacy"', json.dumps("newer")))
    assert any("history_mode" in left.why for left in slim(compacted).left)
    assert rollout.read_text() == text


def test_codex_keeps_the_log_rows_that_are_not_yet_quiet(tmp_path):
    home = small_store("codex", tmp_path) / "home"
    plant_waste("codex", home, list_sessions(home).sessions[0].id)
    logs = home / ".codex/logs_2.sqlite"
    with closing(sqlite3.connect(logs)) as database, database:
        database.execute("UPDATE logs SET ts = ? WHERE id = 7", [int(time.time()) + 60])
    outcome = plan_slim(home / ".codex", archive=None, quiet_for=timedelta()).apply()
    assert {"codex-logs", "codex-log-files"} <= {rule.name for rule in outcome.rules}
    with closing(sqlite3.connect(logs)) as database:
        assert database.execute("SELECT id FROM logs").fetchall() == [(7,)]
