import pytest
from support.chat_tables import ChatTables


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def tables(request, tmp_path):
    is_postgres = request.param == "postgres"
    place = request.getfixturevalue("postgres") if is_postgres else tmp_path / "chat.db"
    return ChatTables(place, tmp_path)


@pytest.fixture
def sqlite(tmp_path):
    return ChatTables(tmp_path / "chat.db", tmp_path)
