"""After a kill or a full disk nothing is lost, the store opens, and the same command finishes."""

import subprocess
import sys

import pytest
from support.paths import CHECKOUT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="It forks, and mounts a file system."),
]
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def mishaps(scenario, folder, prefix=()):
    """Run a scenario of support/slim_mishaps.py, which makes the checks. Gives how many it met."""
    command = [*prefix, sys.executable, "-m", "support.slim_mishaps", scenario, folder]
    done = subprocess.run(command, cwd=CHECKOUT / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.mark.parametrize("scenario", ["kill_slim", "kill_slim_without_archive", "kill_undo"])
def test_a_kill_at_each_step(scenario, tmp_path):
    assert mishaps(scenario, tmp_path) > 10


@pytest.mark.parametrize(
    "scenario",
    ["full_store", "full_with_nothing_to_delete", "full_store_and_archive", "full_on_undo"],
)
def test_a_full_disk(scenario, tmp_path):
    if subprocess.run([*OWN_MOUNTS, "true"]).returncode:
        pytest.skip("This system allows no mount namespace.")
    assert mishaps(scenario, tmp_path, OWN_MOUNTS) > 0
