"""What a prune chooses, and what it spares."""

import os
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from support.archives import size_of
from support.files import digest_tree
from support.prunable import (
    add_session,
    append_line,
    contents,
    execute,
    numbers,
    plan,
    prune,
    reasons,
    rollout,
    select,
    uid,
)

from agentfootprint import Archive, UsageError, list_sessions

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="It needs links.")


@pytest.mark.parametrize(
    ("selection", "going", "left"),
    [
        (select(days=30), [1, 2, 3, 4], []),
        (select(days=45), [1, 2, 3], []),
        (select(days=60), [], [1, 2]),
        (select(2, 3), [2, 3], []),
        (select(3, 6, days=30), [3], []),
        (select(where={"directory": "/work/0"}), [4, 6], [2]),
        (select(days=30, where={"directory": "/work/0", "title": "title 4"}), [4], []),
        (select(max_size=10**9), [], []),
    ],
)
def test_conditions_narrow_each_other_and_forks_keep_their_parents(home, selection, going, left):
    foreseen = plan(home, selection).preview()
    assert (numbers(foreseen.sessions), sorted(reasons(foreseen))) == (going, left)
    assert all("stays, and needs it" in each.why for each in foreseen.left)


def test_a_dry_run_changes_nothing_and_foresees_what_is_freed(home, archive, tmp_path):
    before = digest_tree(tmp_path)
    planned = plan(home, select(days=30), archive)
    assert digest_tree(tmp_path) == before
    assert planned.before == size_of(home)
    outcome = planned.apply()
    assert outcome.after == size_of(home)
    assert planned.frees == pytest.approx(outcome.before - outcome.after, rel=0.1)
    assert planned.frees > 250_000


def test_max_size_takes_the_fewest_of_the_oldest_and_then_no_more(home):
    limit = size_of(home) - 100_000
    outcome = prune(home, select(max_size=limit))
    assert numbers(outcome.sessions) == [1, 2, 3]  # 1 and 2 would do, but 3 needs them.
    assert size_of(home) <= limit
    assert prune(home, select(max_size=limit)).sessions == []


def test_a_size_that_cannot_be_reached_is_said_so(home):
    assert "stays over" in plan(home, select(days=30, max_size=1)).warnings[0]


@pytest.mark.parametrize("selection", [select(days=0), select(max_size=0)])
def test_a_session_of_unknown_age_is_never_old(home, selection):
    append_line(home, 9, "only a line")
    assert "unknown" in reasons(plan(home, selection).preview())[9]


@pytest.mark.parametrize(
    ("selection", "options", "message"),
    [
        (select(), {}, "Say what goes"),
        (select(9), {}, "has no session 00000009"),
        (select(uid(1)[:8]), {}, "has no session"),
        (select(5), {}, "is a part of session 00000004"),
        (select(), {"keep_checkpoints": 0}, "at least 1"),
        (select(), {"keep_checkpoints": 2}, "no checkpoints to trim"),
    ],
)
def test_a_wrong_request_is_refused(home, selection, options, message):
    with pytest.raises(UsageError, match=message):
        plan(home, selection, **options)


def test_a_finished_command_can_be_run_again_but_a_mistyped_id_is_refused(home, archive):
    prune(home, select(3), archive)
    again = prune(home, select(3), archive)
    assert (again.sessions, again.snapshot, again.failures) == ([], None, [])
    assert "in the archive already" in again.notes[0]
    with pytest.raises(UsageError, match="has no session 00000009"):
        plan(home, select(4, 9), archive)


def test_an_emptied_store_is_still_known(home):
    prune(home, select(days=0))
    assert list_sessions(home).sessions == prune(home, select(days=0)).sessions == []


def test_a_store_that_no_profile_describes_is_refused(tmp_path):
    execute(tmp_path / "notes.sqlite", "CREATE TABLE notes (thread_id, text)")
    with pytest.raises(UsageError, match="archive add"):
        plan(tmp_path, select(days=0))


def test_a_misspelt_name_in_where_is_pointed_out(home):
    assert "directory" in plan(home, select(where={"dir": "/work/0"})).warnings[0]


def test_a_session_that_was_written_recently_is_left(home):
    rollout(home, 3).touch()
    left = reasons(plan(home, select(2, 3), quiet_for=timedelta(minutes=5)).preview())
    assert "recently" in left[3]
    assert "needs it" in left[2]


@pytest.mark.parametrize("name", ["rollout", "index"])
def test_a_session_whose_file_is_opened_after_the_plan_is_left_whole(home, name):
    before, planned = contents(home), plan(home, select(2, 3))
    with (rollout(home, 3) if name == "rollout" else home / "history.jsonl").open("a") as file:
        holder = subprocess.Popen(
            [sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE, stdout=file
        )
    try:
        outcome = planned.apply()
    finally:
        holder.communicate(b"\n")
    assert "open" in reasons(outcome)[3]
    assert (outcome.sessions, outcome.failures, contents(home)) == ([], [], before)


def grow_file(home):
    with rollout(home, 3).open("a") as file:
        file.write("{}\n")


CHANGES = {
    "file": grow_file,
    "new file": lambda home: (home / "generated_images" / uid(3) / "new.png").touch(),
    "line": lambda home: append_line(home, 3, "more"),
    "row": lambda home: execute(
        home / "thread_history_1.sqlite",
        "UPDATE thread_items SET item = zeroblob(length(item)) WHERE thread_id = ?",
        uid(3),
    ),
    "fork": lambda home: add_session(home, 7, 0, fork_of=3),
}


@pytest.mark.slow
@pytest.mark.parametrize("step", ["Archiving", "Removing"])
@pytest.mark.parametrize("change", CHANGES)
def test_what_changes_after_the_plan_stays_with_all_that_it_needs(home, archive, change, step):
    staying = []

    def interfere(now, *_):
        if now == step and not staying:
            CHANGES[change](home)
            staying.extend(each for each in list_sessions(home).sessions if each.id != uid(4))

    outcome = plan(home, select(days=30), archive).apply(interfere)
    assert (numbers(outcome.sessions), sorted(reasons(outcome))) == ([4], [1, 2, 3])
    assert (list_sessions(home).sessions, outcome.failures) == (staying, [])


def test_a_file_that_its_tool_begins_anew_is_not_passed_off_as_put_back(home, archive):
    def interfere(step, *_):
        if step == "Checking":
            grow_file(home)

    outcome = plan(home, select(3), archive).apply(interfere)
    assert "a newer file" in outcome.failures[0]
    assert (outcome.put_back, rollout(home, 3).read_text()) == ([], "{}\n")


def test_without_an_archive_a_fork_that_came_too_late_is_a_failure(home):
    def interfere(step, *_):
        if step == "Checking":
            add_session(home, 7, 0, fork_of=3)

    [failure] = plan(home, select(3)).apply(interfere).failures
    assert "now needs it" in failure


def test_the_check_names_another_session_that_has_lost_something(home):
    def interfere(step, *_):
        if step == "Checking":
            execute(
                home / "thread_history_1.sqlite",
                "DELETE FROM thread_items WHERE thread_id = ?",
                uid(6),
            )

    [warning] = plan(home, select(3)).apply(interfere).warnings
    assert uid(6) in warning
    assert "thread_items" in warning


@pytest.mark.parametrize("name", ["rollout", "database"])
def test_all_stays_while_something_that_might_need_it_cannot_be_read(home, name):
    if name == "rollout":
        rollout(home, 6).write_text("not JSON\n")
    else:
        (home / "logs_2.sqlite").write_bytes(b"SQLite format 3\0".ljust(1024, b"\xff"))
    foreseen = plan(home, select(days=30)).preview()
    assert foreseen.sessions == []
    assert "cannot be read" in reasons(foreseen)[4]


def test_a_damaged_line_stays_and_holds_nothing_up(home):
    with (home / "history.jsonl").open("a") as index:
        index.write('{"session_id": "cut off')
    assert numbers(prune(home, select(4)).sessions) == [4]
    assert (home / "history.jsonl").read_text().endswith('}\n{"session_id": "cut off')


def test_naming_a_part_of_a_store_takes_whole_sessions_and_sees_every_fork(home, tmp_path):
    twin = shutil.copytree(home, tmp_path / "twin" / ".codex")
    assert "needs it" in reasons(prune(rollout(home, 1), select(days=0)))[1]
    prune(home / "sessions", select(4))
    prune(twin, select(4))
    assert contents(home) == contents(twin)


def test_an_archive_in_the_store_is_neither_pruned_nor_counted(home):
    inside = Archive(home / "archive")
    prune(home, select(4), inside)
    outcome = prune(home, select(days=0), inside)
    assert outcome.after == size_of(home) - size_of(home / "archive")
    assert inside.verify().ok


def test_a_session_among_whose_files_the_archive_lies_is_left(home):
    inside = Archive(home / "generated_images" / uid(3) / "archive")
    inside.add(home / "config.toml")
    assert "archive" in reasons(prune(home, select(3), inside))[3]


@posix_only
def test_a_session_keeps_the_one_that_its_link_points_into(home):
    (home / "generated_images" / uid(6) / "link").symlink_to(rollout(home, 4))
    assert "needs it" in reasons(plan(home, select(4)).preview())[4]


@posix_only
def test_a_file_that_has_another_name_frees_nothing(home, tmp_path):
    alone = plan(home, select(3)).frees
    os.link(rollout(home, 3), home / "backup")
    planned = plan(home, select(3))
    assert planned.frees == alone - (home / "backup").stat().st_size
    outcome = planned.apply()
    assert planned.frees == pytest.approx(outcome.before - outcome.after, abs=8192)


@posix_only
def test_an_index_that_is_a_link_out_of_the_store_is_not_rewritten(home, tmp_path):
    (home / "history.jsonl").symlink_to((home / "history.jsonl").rename(tmp_path / "elsewhere"))
    assert "link out of the store" in reasons(prune(home, select(3)))[3]
