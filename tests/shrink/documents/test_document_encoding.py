"""The form in which an archive keeps MongoDB's documents."""

import random
from itertools import pairwise

import bson
import pytest

from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.langgraph.record_metadata import decoded_metadata
from agentfootprint.shrink.holders.documents.encoding import documents_in, heading_of
from agentfootprint.shrink.removal import Piece, Place


@pytest.mark.parametrize("seed", range(20))
def test_documents_come_back_wherever_their_blocks_are_cut(seed):
    rng = random.Random(seed)
    documents = [bson.encode({"v": rng.randbytes(rng.randrange(40))}) for _ in range(9)]
    data = b"".join(documents)
    cuts = [0, *sorted(rng.choices(range(len(data)), k=30)), len(data)]
    blocks = [data[start:end] for start, end in pairwise(cuts)]

    assert list(documents_in(blocks)) == documents
    with pytest.raises(DamageError, match="middle"):
        list(documents_in([data[: -rng.randrange(1, 12)]]))


@pytest.mark.parametrize("length", [b"\0\0\0\0", b"\xff\xff\xff\x7f"])
def test_an_impossible_length_is_damage(length):
    with pytest.raises(DamageError, match="length"):
        list(documents_in([length + bytes(9)]))


@pytest.mark.parametrize(
    "change",
    [
        {"documents": 2},
        {"session": {}},
        {"session": {"$where": "true"}},
        {"session": {"thread_id": {"$ne": ""}}},
        {"identity": []},
    ],
)
def test_a_description_is_checked_before_it_becomes_a_query(change):
    def piece(description):
        return Piece(Place("mongodb", ""), "checkpoints", description, list)

    sound = {"documents": 1, "session": {"thread_id": "t"}, "identity": ["checkpoint_id"]}

    assert heading_of(piece(sound)).session == {"thread_id": "t"}
    with pytest.raises(DamageError):
        heading_of(piece(sound | change))


@pytest.mark.parametrize(
    ("stored", "tenant"),
    [
        ({"tenant": ["msgpack", b"\xa4acme"]}, "acme"),
        ({"tenant": b'"acme"'}, "acme"),
        (b'{"tenant": "acme"}', "acme"),
        ({"tenant": "acme"}, "acme"),
        ({"tenant": ["msgpack+aes", b"\xa4acme"]}, None),
        ({"tenant": ["msgpack", b"\xc1"]}, None),
    ],
)
def test_metadata_is_read_in_each_savers_form(stored, tenant):
    assert decoded_metadata(stored) == {"tenant": tenant}
