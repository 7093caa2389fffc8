import pytest
from support.langgraph_pruning import Pruner
from support.postgres_server import DATABASE_KINDS


@pytest.fixture(params=DATABASE_KINDS)
def place(request, tmp_path):
    """Where a stock saver keeps its threads."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return tmp_path / "threads.sqlite"


@pytest.fixture
def pruner(place, tmp_path):
    return Pruner(place, tmp_path / "archive")
