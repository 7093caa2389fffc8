"""The page on encryption, followed in one shell, since its commands need its variables."""

import subprocess

import pytest
from support.checkpoint_keys import keyed, langgraph_aes, readable
from support.langgraph_graphs import chat, everything, stock, talk
from support.manual import blocks, shell_variables
from support.paths import CHECKOUT

PAGE = CHECKOUT / "docs/tasks/checkpointer-encryption.md"


@pytest.mark.slow
def test_the_page_can_be_followed(tmp_path):
    with stock(tmp_path / "checkpoints.sqlite", langgraph_aes()) as saver:
        talk(chat(saver), 2)
        original = everything(saver)
    (tmp_path / "example.py").write_text("\n".join(blocks(PAGE, "python")), "utf-8")
    script = "\n".join([*blocks(PAGE, "sh"), "python example.py"])
    variables = shell_variables(tmp_path / "home", tmp_path)
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=variables, check=True)
    key = bytes.fromhex((tmp_path / "second.key").read_text())
    with (
        keyed(tmp_path / "rotated.sqlite", key) as rotated,
        stock(tmp_path / "langgraph-aes.sqlite", langgraph_aes()) as back,
    ):
        assert everything(rotated) == everything(back) == original
    assert readable(tmp_path / "private.sqlite", "For nobody else") == []
