import pytest
from support.langgraph_graphs import query
from support.postgres_server import new_database


@pytest.fixture(scope="module")
def shared_database(postgres_server):
    return new_database(postgres_server)


@pytest.fixture
def postgres(shared_database):
    """An empty database. Emptying one takes far less time than making and deleting another."""
    query(shared_database, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return shared_database
