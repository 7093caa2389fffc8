"""Keys for checkpoint databases, and looking for text that they should have hidden."""

from contextlib import suppress

from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from agentfootprint.checkpointer import CompactSaver
from agentfootprint.core.zstd import zstd
from support.langgraph_graphs import is_postgres, query, text

KEY, OTHER_KEY = bytes(range(32)), bytes(range(32, 64))
AES_KEY = "0123456789abcdef"

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def keyed(place, key=KEY, **options):
    return CompactSaver.from_conn_string(place, key=key, **options)


def langgraph_aes():
    """LangGraph's own encryption, as its manual sets it up."""
    return EncryptedSerializer.from_pycryptodome_aes(key=AES_KEY.encode())


def cells(place):
    """Every cell of every table as bytes, decompressed where it is compressed."""
    tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if is_postgres(place):
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    for (table,) in query(place, tables):
        for row in query(place, f"SELECT * FROM {table}"):
            for cell in row:
                data = cell if isinstance(cell, bytes) else str(cell).encode()
                if _ZSTD_MAGIC in data:
                    with suppress(zstd.ZstdError):
                        yield zstd.ZstdDecompressor().decompress(data[data.index(_ZSTD_MAGIC) :])
                yield data


def readable(place, *more):
    """Which of the test graphs' texts, and of `more`, can be read without a key."""
    stored = b"\0".join(cells(place))
    texts = [text(seed)[:24] for seed in ("answer", "chat0", "work", "draft")]
    return [each for each in (*texts, *more) if each.encode() in stored]
