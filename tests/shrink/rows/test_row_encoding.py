"""Rows go to an archive and come back cell for cell."""

import random
from contextlib import closing

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chat_tables import ChatTables

from agentfootprint.core.chunking import archive_chunker
from agentfootprint.core.errors import DamageError
from agentfootprint.shrink.holders.rows import encoding
from agentfootprint.shrink.holders.rows.encoding import decode_rows, encode_rows, raw_text

CELLS = st.one_of(
    st.none(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
    st.binary().map(raw_text),
)
HEADING = {
    "rows": 1,
    "table": "t",
    "columns": ["a"],
    "types": [""],
    "session": ["a"],
    "keys": [[1]],
}


@given(st.lists(st.tuples(CELLS, CELLS)), st.integers(1, 40))
def test_rows_decode_as_they_were_wherever_the_blocks_are_cut(rows, size):
    data = b"".join(encode_rows(rows))
    decoded = list(decode_rows((data[at : at + size] for at in range(0, len(data), size)), 2))
    assert decoded == rows
    assert b"".join(encode_rows(decoded)) == data  # Equality takes 1.0 for 1, and -0.0 for 0.0.


@given(st.binary(max_size=30))
def test_any_other_bytes_give_a_row_of_cells_or_a_clear_error(body):
    try:
        [(cell,)] = decode_rows([len(body).to_bytes(4) + body], 1)
    except DamageError:
        return
    assert not isinstance(cell, list | tuple | dict | bool)


def test_version_1_stays_as_it_is_documented():
    data = b"".join(encode_rows([(None, 1, 0.5, "é", b"\0", raw_text(b"\xff"))]))
    assert (
        data.hex(" ")
        == "00 00 00 15 96 c0 01 cb 3f e0 00 00 00 00 00 00 a2 c3 a9 c4 01 00 d4 00 ff"
    )
    with pytest.raises(DamageError, match="middle of a row"):
        list(decode_rows([data[:-1]], 6))
    records = encoding.read_records(HEADING, encode_rows([(raw_text(b"\xff"),)]))
    assert list(records) == [{"a": b"\xff"}]


@pytest.mark.parametrize(
    "change", [{"rows": 2}, {"columns": []}, {"keys": [[1, 2]]}, {"keys": []}, {"table": 1}]
)
def test_a_description_that_makes_no_sense_is_refused(change):
    with pytest.raises(DamageError):
        encoding.heading_of(HEADING | change)


def test_a_history_that_is_saved_again_in_each_row_shares_its_chunks():
    history = random.Random(0).randbytes(400_000)
    data = b"".join(encode_rows((n, history[: n * 10_000]) for n in range(40)))
    distinct = set(map(bytes, archive_chunker().pieces(data)))
    assert sum(map(len, distinct)) < len(data) / 8


@pytest.mark.parametrize("text_encoding", ["UTF-8", "UTF-16le"])
def test_every_kind_of_sqlite_cell_comes_back_in_its_order(tmp_path, text_encoding):
    place = tmp_path / "chat.db"
    with closing(apsw.Connection(str(place))) as db:
        db.execute(f"PRAGMA encoding = '{text_encoding}'; CREATE TABLE other (id PRIMARY KEY)")
    further = ', "odd "" %s ?", size AS (length(message_data)) STORED'
    tables = ChatTables(place, tmp_path, further, key="text")
    cells = ["NULL", "''", "x''", "-9223372036854775808", "1.0", "9e999", "'a' || char(0) || '𝄞'"]
    cells += ["CAST(x'ff00d8d8' AS TEXT)", "x'ff00'", "'1'", "jsonb('[1]')"]
    tables.say("stays", "hello")
    tables.run("INSERT INTO agent_sessions VALUES ('it''s', NULL, '2020-01-01')")
    pairs = [(one, other) for one in cells for other in cells]
    random.Random(0).shuffle(pairs)
    rows = (f"(hex(randomblob(8)), 'it''s', {one}, NULL, {other})" for one, other in pairs)
    tables.run(f"INSERT INTO agent_messages VALUES {', '.join(rows)}")
    odd = '"odd "" %s ?"'
    shown = (f"typeof({name}), hex({name})" for name in ("id", "message_data", odd, "size"))
    query = f"SELECT {', '.join(shown)} FROM agent_messages ORDER BY rowid"
    before = tables.run(query)

    assert tables.prune("it's").sessions == ["it's"]
    assert tables.run(query) == before[:1]
    assert tables.restore("it's").sessions == ["it's"]
    assert tables.run(query) == before


def test_every_kind_of_postgres_cell_comes_back_whatever_the_servers_settings(postgres, tmp_path):
    cells = {
        "jsonb": """'{"n": 1.10000000000000000001, "t": "\\n\\\\N"}'""",
        "json": """'{"b": 1,  "b": 2}'""",
        "bytea": "'\\x00ff5c'",
        "text": "E'\\\\N\\t\\n\\r𝄞'",
        "text[]": """'[2:3]={"a,b",NULL}'""",
        "float8": "0.1::float8 + 0.2::float8",
        "real": "'NaN'",
        "numeric": "1.500",
        "timestamptz": "'2020-02-03 04:05:06.789012+09'",
        "date": "'infinity'",
        "interval": "'-1 month 2 days -3 seconds'",
        "boolean": "false",
        "char(4)": "'a'",
        "uuid": "gen_random_uuid()",
    }
    further = "".join(f', "{kind} %s ?" {kind}' for kind in cells)
    further += ", size int GENERATED ALWAYS AS (length(message_data)) STORED"
    tables = ChatTables(postgres, tmp_path, further)
    session = 'a "b", {c} \\ %s'
    tables.say(session, "full", "nulls")
    values = ", ".join(f'"{kind} %s ?" = {cell}' for kind, cell in cells.items())
    tables.run(f"UPDATE agent_messages SET {values} WHERE message_data = 'full'")
    query = "SELECT row::text FROM agent_messages AS row ORDER BY id"
    before = tables.run(query)

    options = "-cdatestyle%3DSQL,DMY%20-cextra_float_digits%3D-5%20-cintervalstyle%3Dsql_standard"
    tables.place = f"{postgres}{'&' if '?' in postgres else '?'}options={options}"
    assert tables.prune(session).sessions == [session]
    tables.place = postgres
    assert tables.run(query) == []
    assert tables.restore(session).sessions == [session]
    assert tables.run(query) == before
