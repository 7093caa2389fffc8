"""Sessions of a tool that has not been seen to resume after a prune."""

from datetime import timedelta

import pytest
from support.coding_agents import small_store

from agentfootprint import Selection, list_sessions, plan_prune
from agentfootprint.core.errors import UsageError

EVERYTHING = Selection(idle=timedelta(0))


def add_strands_session(folder):
    path = folder / "session_one" / "session.json"
    path.parent.mkdir()
    path.write_text('{"session_id": "one"}')
    return path


def test_they_are_listed_and_refused(tmp_path):
    add_strands_session(tmp_path)
    assert [each.tool for each in list_sessions(tmp_path).sessions] == ["strands"]
    with pytest.raises(UsageError, match=r"not proved on strands.*archive add"):
        plan_prune(tmp_path, EVERYTHING, archive=None)


def test_they_are_left_beside_those_of_another_tool(tmp_path):
    home = small_store("claude-code", tmp_path) / "home"
    path = add_strands_session(home)
    outcome = plan_prune(home, EVERYTHING, archive=None, quiet_for=timedelta(0)).apply()
    assert outcome.sessions and path.exists()
    assert [each.name for each in outcome.left] == ["session_one"]
