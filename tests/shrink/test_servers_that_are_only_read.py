"""A command that cannot change a kind of server says so, without connecting to it."""

import pytest

from agentfootprint.bench.trials.database import free_port
from agentfootprint.cli.main import run
from agentfootprint.report.terminal.sessions.listing import describe_sessions
from agentfootprint.shrink.results import ListedSession

FLAGS = {
    "prune": ["--idle=1d", "--no-archive", "--no-policy"],
    "slim": ["--no-archive"],
    "erase": ["--session=t"],
}
REFUSED = [
    (scheme, command)
    for scheme in ("mongodb", "mysql", "redis")
    for command in FLAGS
    if (scheme, command) != ("mongodb", "prune")
]


@pytest.mark.parametrize(("scheme", "command"), REFUSED)
def test_the_refusal_names_what_the_command_can_change(scheme, command, capsys):
    url = f"{scheme}://agent:correct-horse@127.0.0.1:{free_port()}/0"

    assert run([command, url, *FLAGS[command], "--yes"]) == 2

    said = " ".join(capsys.readouterr().err.split())
    assert f"`{command}` changes PostgreSQL" in said
    assert "correct-horse" not in said


@pytest.mark.parametrize(
    ("home", "is_offered"),
    [("redis://cache/0#", False), ("mongodb://db/app#", True), ("/srv/threads.sqlite", True)],
)
def test_a_listing_offers_prune_only_where_it_works(home, is_offered):
    session = ListedSession(id="t", tool="langgraph", bytes=1, last=None, needs=[], home=home)

    lines = describe_sessions([session], 5, is_selection=False)

    assert any("agentfootprint prune" in line for line in lines) == is_offered
