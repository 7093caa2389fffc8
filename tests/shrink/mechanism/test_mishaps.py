"""After a kill or a full disk nothing is lost, the store opens, and the same command finishes."""

import subprocess
import sys

import pytest
from support.langgraph_graphs import chat, stock, talk
from support.paths import CHECKOUT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="It forks, and mounts a file system."),
]
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def mishaps(scenario, *arguments, prefix=()):
    """Run a scenario of support/mishaps.py, which makes the checks. Gives how many it met."""
    command = [*prefix, sys.executable, "-m", "support.mishaps", scenario, *arguments]
    done = subprocess.run(command, cwd=CHECKOUT / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def converse(place):
    with stock(place) as saver:
        for name in "ab":
            talk(chat(saver), 4, name)


@pytest.mark.parametrize(
    "scenario",
    ["kill_prune", "kill_prune_without_archive", "kill_restore", "kill_trim", "kill_erase"],
)
def test_a_kill_at_each_step(scenario, tmp_path):
    converse(tmp_path / "a.sqlite")
    assert mishaps(scenario, tmp_path) > 10


def test_an_erasure_is_finished_when_its_session_is_no_longer_listed(tmp_path):
    converse(tmp_path / "a.sqlite")
    assert mishaps("kill_erase_by_id", tmp_path) > 5


@pytest.mark.parametrize("scenario", ["kill_prune_on_server", "kill_restore_on_server"])
def test_a_kill_at_each_step_on_postgres(scenario, postgres, tmp_path):
    converse(postgres)
    assert mishaps(scenario, tmp_path, postgres) >= 3


@pytest.mark.parametrize(
    "scenario",
    [
        "full_store",
        "full_archive",
        "full_store_and_archive",
        "full_database",
        "full_on_restore",
        "full_on_erase",
    ],
)
def test_a_full_disk(scenario, tmp_path):
    if subprocess.run([*OWN_MOUNTS, "true"]).returncode:
        pytest.skip("This system allows no mount namespace.")
    converse(tmp_path / "a.sqlite")
    assert mishaps(scenario, tmp_path, prefix=OWN_MOUNTS) > 0
