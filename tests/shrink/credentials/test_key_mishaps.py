"""After a kill or a full disk every conversation reads, and the same command finishes the job."""

import subprocess
import sys

import pytest
from support.paths import CHECKOUT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="It forks, and mounts a file system."),
]


@pytest.mark.parametrize(
    ("scenario", "prefix", "fewest"),
    [("kill", ["env"], 8), ("full_disk", ["unshare", "--map-root-user", "--mount"], 1)],
)
def test_a_mishap(scenario, prefix, fewest, tmp_path):
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("This system allows no mount namespace.")
    command = [*prefix, sys.executable, "-m", "support.key_mishaps", scenario, tmp_path]
    done = subprocess.run(command, cwd=CHECKOUT / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) >= fewest
