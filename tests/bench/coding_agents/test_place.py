import os
import socket
import sys

import pytest

from agentfootprint.bench.coding_agents.place import moved_to
from agentfootprint.bench.sandbox.process import Sandbox
from agentfootprint.core.errors import FootprintError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It uses links and Unix sockets.")


@pytest.fixture
def sandbox(tmp_path):
    sandbox = Sandbox(tmp_path / "sandbox")
    sandbox.create()
    (sandbox.home / "kept").write_text("before")
    return sandbox


def test_files_come_back_after_a_failure_and_leftovers_do_not(sandbox, tmp_path):
    place = tmp_path / "place"
    (place / "of-a-killed-trial").mkdir(parents=True)
    with pytest.raises(KeyboardInterrupt), moved_to(place, sandbox) as moved:
        assert (moved.home / "kept").read_text() == "before"
        (moved.root / "new").write_text("after")
        raise KeyboardInterrupt
    assert {path.name for path in sandbox.root.iterdir()} == {"home", "tmp", "workspace", "new"}
    assert not place.exists()


def test_a_move_between_file_systems_keeps_links_and_drops_sockets(sandbox, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError("Invalid cross-device link")

    monkeypatch.setattr(os, "rename", refuse)
    monkeypatch.chdir(tmp_path)
    with moved_to(tmp_path / "place", sandbox) as moved, socket.socket(socket.AF_UNIX) as left:
        left.bind("place/home/socket")
        (moved.home / "link").symlink_to("nowhere")
    assert sorted(path.name for path in sandbox.home.glob("[!.]*")) == ["kept", "link"]


def test_a_link_in_its_place_is_not_followed(sandbox, tmp_path):
    (tmp_path / "place").symlink_to(sandbox.home)
    with pytest.raises(FootprintError, match="is a link"), moved_to(tmp_path / "place", sandbox):
        pass
    assert (sandbox.home / "kept").exists()
