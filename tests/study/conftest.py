import json

import pytest

from agentfootprint.cli.main import run


@pytest.fixture
def study(capsys):
    """Runs the command, and gives its exit code, output (parsed after --json) and messages."""

    def call(*arguments):
        code = run(["study", *map(str, arguments)])
        out, err = capsys.readouterr()
        return code, json.loads(out) if out and "--json" in arguments else out, err

    return call
