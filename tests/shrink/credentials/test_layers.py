"""A value with its keys replaced decodes to what it did, but for the keys."""

import base64
import bz2
import gzip
import json
import lzma
import pickle
import zlib
from random import Random

import apsw
import msgspec
import pytest
from support.encodings import tarred
from support.made_up_keys import KEY, OTHER_KEY, made_up_keys

from agentfootprint.core.zstd import zstd
from agentfootprint.shrink.erasing.credentials.layers import Replacer
from agentfootprint.shrink.erasing.credentials.stand_ins import holds_key, stand_in

FILLER = 'Some "quoted" words, a \\ and a /, é and 😀.\n' * 6
SIGNATURE = "EqQBCkYIBRgCKkBmYWtl" * 3


def _opened(document, name):
    """The member of that name. Its neighbours must be as they were."""
    assert document == {"before": [1, 2.5, None, FILLER], name: document[name], "after": True}
    return document[name]


def _around(value, name="value"):
    return {"before": [1, 2.5, None, FILLER], name: value, "after": True}


def _between(text, start, end):
    assert text.startswith(start) and text.endswith(end)
    return text[len(start) : -len(end)]


def _from_json(text):
    return _opened(json.loads(text), "value")


def _from_msgpack(data):
    return _opened(msgspec.msgpack.decode(data), "value")


def _to_msgpack(value):
    return msgspec.msgpack.encode(_around(value))


def _to_ext(data):
    return _to_msgpack(msgspec.msgpack.Ext(5, data))


_DB = apsw.Connection(":memory:")
_URL = "data:application/octet-stream;base64,"
# By the type that it takes, each layer's encoder and its decoder, which are not the product's.
LAYERS = {
    str: [
        (lambda s: json.dumps(_around(s)), _from_json),
        (lambda s: json.dumps(_around(s), ensure_ascii=False, indent=2), _from_json),
        (lambda s: json.dumps(_around(s)).replace("/", "\\/").replace("+", "\\u002B"), _from_json),
        (
            lambda s: f"12:00 got {json.dumps(_around(s))} in 3 s",
            lambda s: _from_json(_between(s, "12:00 got ", " in 3 s")),
        ),
        (_to_msgpack, _from_msgpack),
        (lambda s: f"{s}".encode(), bytes.decode),
        (
            lambda s: _DB.execute("SELECT jsonb(?)", (json.dumps(_around(s)),)).get,
            lambda b: _from_json(_DB.execute("SELECT json(?)", (b,)).get),
        ),
    ],
    bytes: [
        (_to_msgpack, _from_msgpack),
        (_to_ext, lambda b: bytes(_from_msgpack(b).data)),
        (gzip.compress, gzip.decompress),
        (zlib.compress, zlib.decompress),
        (zstd.compress, zstd.decompress),
        (lambda b: base64.b64encode(b).decode(), lambda s: base64.b64decode(s, validate=True)),
        (lambda b: base64.encodebytes(b).decode(), lambda s: base64.decodebytes(s.encode())),
        (lambda b: base64.urlsafe_b64encode(b).decode(), base64.urlsafe_b64decode),
        (lambda b: _URL + base64.b64encode(b).decode(), lambda s: base64.b64decode(s[len(_URL) :])),
        (bytes.hex, bytes.fromhex),
    ],
}


def replaced(key):
    return stand_in(key.encode()).decode()


@pytest.mark.parametrize("seed", range(4))
def test_keys_are_replaced_under_any_stack_of_layers(seed):
    random = Random(seed)
    for _ in range(25):
        keys = random.sample(made_up_keys(random), 2)
        noise = " ".join(random.randbytes(4).hex() for _ in range(60))
        template = f"Note {FILLER} -----BEGIN {{}}. Then {noise} {{}}. {FILLER}"
        value, decoders = template.format(*keys), []
        for _ in range(random.randint(1, 5)):
            encode, decode = random.choice(LAYERS[type(value)])
            value, decoders = encode(value), [decode, *decoders]
        replacer = Replacer()
        new = replacer.cell(value)
        assert (replacer.findings.replaced.total(), replacer.findings.left) == (2, set())
        assert holds_key(value) and not holds_key(new)
        for decode in decoders:
            new = decode(new)
        assert new == template.format(*map(replaced, keys))


def test_a_stand_in_has_the_length_and_the_lines_of_its_key_and_differs_from_others():
    for key in made_up_keys(Random(1)):
        assert list(map(len, replaced(key).split("\n"))) == list(map(len, key.split("\n")))
        assert key[-12:] not in replaced(key)
    twins = json.dumps({KEY: 1, KEY[:-1] + "0": 2})
    assert sorted(json.loads(Replacer().cell(twins)).values()) == [1, 2]


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: pickle.dumps({"text": text, "bytes": text.encode()}, 5),
        lambda text: f'{{ "a" :1.50,"b":"\\u00e9\\/\\ud800 {text}"}}',
        lambda text: f"caf\xe9 {text}".encode("latin-1"),
        lambda text: f"{text} and more".encode("utf-16"),
        lambda text: lzma.compress(text.encode()),
        lambda text: bz2.compress(text.encode()),
    ],
)
def test_no_other_byte_changes(encode):
    assert Replacer().cell(encode(f"use {KEY}")) == encode(f"use {replaced(KEY)}")


@pytest.mark.parametrize("encode", [json.dumps, msgspec.msgpack.encode])
@pytest.mark.parametrize(
    "block",
    [
        {"type": "thinking", "thinking": KEY, "signature": SIGNATURE},
        {"functionCall": {"args": {"token": KEY}}, "thoughtSignature": SIGNATURE},
        {"type": "reasoning", "text": KEY, "metadata": {"anthropic": {"signature": SIGNATURE}}},
    ],
)
def test_a_signed_block_stays_and_its_neighbours_do_not(encode, block):
    def message(key):
        return encode({"content": [{"text": key}, block, {"signature": "f(a, b)", "doc": key}]})

    replacer = Replacer()
    assert replacer.cell(message(OTHER_KEY)) == message(replaced(OTHER_KEY))
    assert ["signed" in reason for reason in replacer.findings.left] == [True]


@pytest.mark.parametrize(
    "value",
    [
        pickle.dumps({"text": KEY}, 0),
        tarred(KEY),
        Random(0).randbytes(200) + f" {KEY} ".encode() + Random(1).randbytes(200),
        gzip.compress(f"{KEY} {Random(0).randbytes(500).hex()}".encode())[:-20],
    ],
    ids=["old pickle", "tar", "unknown", "cut short"],
)
def test_what_is_not_understood_stays_with_a_reason(value):
    replacer = Replacer()
    assert replacer.cell(value) == value
    assert replacer.findings.left and not replacer.findings.replaced
