"""After a kill or a full disk a database opens, the same command finishes, and an undo is exact."""

import subprocess
import sys

import pytest
from support.langgraph_graphs import chat, query, stock, talk
from support.paths import CHECKOUT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="It forks, and mounts a file system."),
]
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def mishaps(*arguments, prefix=()):
    """Run a scenario of support/database_mishaps.py, which makes the checks and counts them."""
    command = [*prefix, sys.executable, "-m", "support.database_mishaps", *arguments]
    done = subprocess.run(command, cwd=CHECKOUT / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.mark.parametrize("mode", ["delete", "killed"])
@pytest.mark.parametrize("scenario", ["kill_slim", "kill_undo"])
def test_a_kill_at_each_step(scenario, mode, tmp_path):
    assert mishaps(scenario, tmp_path, mode) >= 4


def test_a_kill_at_each_step_on_postgres(postgres, tmp_path):
    with stock(postgres) as saver:
        for name in "ab":
            talk(chat(saver), 1, name)
    query(postgres, "DELETE FROM checkpoints")
    assert mishaps("kill_on_server", tmp_path, postgres) >= 3  # Two deletions, and their commit.


@pytest.mark.parametrize("mode", ["delete", "killed"])
def test_a_full_disk(mode, tmp_path):
    if subprocess.run([*OWN_MOUNTS, "true"]).returncode:
        pytest.skip("This system allows no mount namespace.")
    assert mishaps("full_disk", tmp_path, mode, prefix=OWN_MOUNTS) > 1
