import pytest
from support.prunable import codex_home

from agentfootprint import Archive


@pytest.fixture
def home(tmp_path):
    return codex_home(tmp_path)


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")
