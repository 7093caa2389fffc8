import random

import pytest
from support.checkpoint_keys import KEY, OTHER_KEY

from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.sources.compact.codec import PLAIN
from agentfootprint.sources.compact.keys import KEY_VARIABLE, codec_for, key_from_environment

REFS = bytes(20)


def test_what_was_stored_under_a_key_keeps_its_meaning():
    codec = codec_for(KEY)
    assert codec.key_check == "e70a9e657550859f21ffea293151662e"
    assert codec.digest(b"a piece").hex() == "3a6804667664a381604866de2698c02457595431"
    body = bytes.fromhex("c1281c718642147d105195ca5aa6ff0dcceaee6588512cda5c10cdab29852184a6c649fe")
    assert codec.unpack(body, REFS, 100) == [b"a", b"b"]


def test_any_literals_come_back():
    codec, chance = codec_for(KEY), random.Random(0)
    for _ in range(200):
        literals = [
            chance.randbytes(chance.choice([0, 1, 300])) * chance.choice([1, 9])
            for _ in range(chance.randint(1, 4))
        ]
        refs = chance.randbytes(20 * (len(literals) - 1))
        assert codec.unpack(codec.pack(literals, refs), refs, 1 << 16) == literals


def test_content_is_compressed_before_it_is_encrypted():
    literals = [b"again and " * 1000]
    assert len(codec_for(KEY).pack(literals, b"")) == len(PLAIN.pack(literals, b"")) + 29 < 100


def test_equal_small_values_look_different():
    codec = codec_for(KEY)
    assert codec.pack([b"yes"], b"") != codec.pack([b"yes"], b"")


def test_a_digest_cannot_be_worked_out_without_the_key():
    assert len({codec_for(key).digest(b"a guess") for key in (None, KEY, OTHER_KEY)}) == 3


def test_every_change_to_a_body_is_noticed():
    codec = codec_for(KEY)
    body = codec.pack([b"left", b"right"], REFS)
    flipped = [body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :] for at in range(len(body))]
    shortened = [body[:length] for length in range(len(body))]
    others = [codec_for(key).pack([b"left", b"right"], REFS) for key in (None, OTHER_KEY)]
    for changed in (*flipped, *shortened, *others, body + b"\0", "text", 7, None):
        with pytest.raises(DamageError):
            codec.unpack(changed, REFS, 100)
    with pytest.raises(DamageError, match="altered"):
        codec.unpack(body, b"\1" * 20, 100)
    with pytest.raises(DamageError, match="no key was given"):
        PLAIN.unpack(body, REFS, 100)


@pytest.mark.parametrize(
    ("key", "error"),
    [(KEY.hex(), TypeError), (32, TypeError), (b"", ValueError), (KEY.hex().encode(), ValueError)],
)
def test_a_key_of_the_wrong_kind_is_refused_and_not_repeated(key, error):
    with pytest.raises(error, match="must be 32 bytes") as raised:
        codec_for(key)
    assert KEY.hex()[:16] not in str(raised.value)


@pytest.mark.parametrize("typed", [KEY.hex().upper(), f" {KEY.hex()}\r\n", f"\ufeff{KEY.hex()}"])
def test_a_key_is_read_as_people_save_it(monkeypatch, typed):
    monkeypatch.setenv(KEY_VARIABLE, typed)
    assert key_from_environment() == KEY


@pytest.mark.parametrize("typed", ["", KEY.hex()[:-1], KEY.hex()[:-1] + "g"])
def test_a_variable_that_is_not_a_key_is_never_taken_for_none(monkeypatch, typed):
    monkeypatch.setenv(KEY_VARIABLE, typed)
    with pytest.raises(UsageError, match="64 hexadecimal digits") as raised:
        key_from_environment()
    assert KEY.hex()[:16] not in str(raised.value)
