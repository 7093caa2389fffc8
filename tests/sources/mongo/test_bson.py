"""BSON, dumps and exports, checked against what MongoDB's own driver writes."""

import gzip
import json
import uuid
from datetime import UTC, datetime

import bson
import pytest
from bson import json_util
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scans import scan_here

from agentfootprint import read_history
from agentfootprint.core.errors import UsageError
from agentfootprint.sources.bson.dumps import read_dump
from agentfootprint.sources.bson.exports import with_exports_as_rows
from agentfootprint.sources.bson.values import NotBsonError, decode_document
from agentfootprint.sources.decode.streams import sniff
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.servers.mongo.address import parse_address

NAMES = st.text("abé_", max_size=4)
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text("a\x00é😀", max_size=8),
    st.binary(max_size=8),
)
VALUES = st.recursive(SCALARS, lambda v: st.lists(v) | st.dictionaries(NAMES, v), max_leaves=6)
DOCUMENTS = st.dictionaries(NAMES, VALUES, max_size=4)
FEW = settings(max_examples=40)

ID, KEY = bson.ObjectId("65f1c0de65f1c0de65f1c0de"), uuid.UUID(int=7)
RARE_TYPES = {
    "_id": (ID, str(ID)),
    "date": (datetime(2026, 1, 1, tzinfo=UTC), 1_767_225_600_000),
    "uuid": (bson.Binary.from_uuid(KEY), str(KEY)),
    "old binary": (bson.Binary(b"bytes", 2), b"bytes"),
    "timestamp": (bson.Timestamp(1_767_225_600, 3), 1_767_225_600),
    "pattern": (bson.Regex("a+", "i"), "a+"),
    "code": (bson.Code("f()"), "f()"),
    "scoped code": (bson.Code("f(x)", {"x": 1}), ["f(x)", {"x": 1}]),
    "decimal": (bson.Decimal128("1.5"), bson.Decimal128("1.5").bid),
    "least": (bson.MinKey(), None),
    "greatest": (bson.MaxKey(), None),
}
RARE = bson.encode({name: given for name, (given, _) in RARE_TYPES.items()})


@FEW
@given(DOCUMENTS)
def test_what_the_driver_encodes_comes_back(document):
    assert decode_document(bson.encode(document), 200) == document


def test_the_rarer_types_become_plain_values():
    assert decode_document(RARE, 200) == {name: plain for name, (_, plain) in RARE_TYPES.items()}


def test_any_damaged_byte_is_refused_or_read_and_any_cut_is_refused():
    refused = 0
    for at in range(len(RARE)):
        with pytest.raises(NotBsonError):
            decode_document(RARE[:at], 200)
        for byte in (0, 1, 0x7F, 0xFF):
            try:
                decode_document(RARE[:at] + bytes([byte]) + RARE[at + 1 :], 200)
            except NotBsonError:
                refused += 1
    assert refused > len(RARE) / 2


@FEW
@given(DOCUMENTS, st.sampled_from(["CANONICAL", "RELAXED"]))
def test_an_export_gives_the_rows_that_a_dump_gives(fields, mode):
    document = {**fields, "_id": ID, "value": b"\x00", "uuid": bson.Binary.from_uuid(KEY)}
    spelled = json_util.dumps(document, json_options=getattr(json_util, f"{mode}_JSON_OPTIONS"))
    (exported,) = with_exports_as_rows([Batch("json", [json.loads(spelled)], [1], [])])
    (dumped,) = read_dump([bson.encode(document)], Limits())
    assert exported.values == dumped.values


def test_a_dump_accounts_for_every_byte_wherever_it_is_cut():
    documents = [bson.encode({"_id": n, "text": "x" * n}) for n in range(4)]
    data, ends = b"".join(documents), {len(b"".join(documents[:n])) for n in range(5)}
    for cut in range(1, len(data) + 1):
        read = list(read_dump([data[:cut]], Limits()))
        assert sum(sum(each.sizes) for each in read if isinstance(each, Batch)) == cut
        assert any(isinstance(each, Gap) for each in read) == (cut not in ends)


def test_a_document_that_nests_too_deep_is_a_gap_and_the_next_is_read():
    deep = {"_id": 0}
    for _ in range(20):
        deep = {"_id": deep}
    gap, batch = read_dump([bson.encode(deep), bson.encode({"_id": 1})], Limits(nesting=10))
    assert (gap.reason, batch.values) == ("limit", [{"_id": 1}])


def test_a_length_that_spells_another_format_is_still_a_dump():
    data = bson.encode({"_id": 1, "text": "x" * 351})
    assert (data[:2], sniff(data)) == (b"x\x01", "bson")  # As zlib's data begins.


def test_a_dump_of_any_chat_is_scanned_and_read_as_history(tmp_path):
    turns = [("user", "Où est-ce ?"), ("assistant", "Ici.")]
    documents = [{"_id": ID, "session_id": "s", "role": r, "content": c} for r, c in turns]
    path = tmp_path / "messages.bson.gz"
    path.write_bytes(gzip.compress(b"".join(map(bson.encode, documents))))
    (conversation,) = read_history(path, isolate=False).conversations
    assert (conversation.session, [(m.role, m.content) for m in conversation.messages]) == (
        "s",
        turns,
    )
    assert scan_here(path).records == 2


def test_broken_base64_in_an_export_is_reported():
    broken = {"_id": 1, "value": {"$binary": {"base64": "a!", "subType": "00"}}}
    gap, batch = with_exports_as_rows([Batch("json", [broken], [1], [])])
    assert (gap.reason, batch.values) == ("damaged", [])


@pytest.mark.parametrize(
    ("url", "name"),
    [
        (
            "mongodb://ann:hunter2@a:1,[::1]:2/app?tls=true",
            "mongodb://ann@a:1,[::1]:2/app?tls=true",
        ),
        ("MongoDB+SRV://ann:hunter2%40@cluster/app\n", "mongodb+srv://ann@cluster/app"),
        ("mongodb://db/app?tlsCertificateKeyFilePassword=hunter2&w=1", "mongodb://db/app?w=1"),
        ("mongodb://db/app?authMechanismProperties=AWS_SESSION_TOKEN:hunter2", "mongodb://db/app"),
    ],
)
def test_an_address_is_named_without_its_secrets(url, name):
    address = parse_address(url)
    assert (address.name, address.database) == (name, "app")
    assert "hunter2" in address.url
    assert "hunter2" not in repr(address)


@pytest.mark.parametrize(
    "login", ["a@hunter2@db", "1/hunter2@db", "1?hunter2@db", "%hunter2@db", "hunter2"]
)
def test_a_password_that_could_pass_for_a_host_is_refused(login):
    with pytest.raises(UsageError, match="percent-encoded") as refusal:
        parse_address(f"mongodb://ann:{login}/app")
    assert "hunter2" not in str(refusal.value)
