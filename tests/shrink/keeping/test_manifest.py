"""The manifest's stored form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentfootprint import DamageError, FootprintError
from agentfootprint.shrink.keeping.manifest import (
    KeptSession,
    Manifest,
    Piece,
    decode_manifest,
    encode_manifest,
)

SPECIMEN = [
    b'{"format":"agentfootprint-sessions","version":1,"command":"prune","store":"/s",'
    b'"sessions":1}\n',
    b'{"id":"caf\\udce9","tool":"t","home":"","bytes":9,"last":1.5,"metadata":{"k":"v"},'
    b'"needs":["p"],"includes":["c"],"trim":false,"pieces":[{"holder":"files","name":"a",'
    b'"description":{"mode":384},"entry":"sessions/1/a","bytes":3,"digest":"00"}]}\n',
]

names = st.text(max_size=6) | st.binary(max_size=6).map(
    lambda name: name.decode(errors="surrogateescape")
)
counts = st.integers(0, 1 << 62)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | names,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)
pieces = st.builds(
    Piece, names, names, st.dictionaries(names, values, max_size=2), names, counts, names
)
sessions = st.builds(
    KeptSession,
    id=names,
    tool=names,
    home=names,
    bytes=counts,
    last=st.none() | st.floats(allow_nan=False, allow_infinity=False),
    metadata=st.dictionaries(names, names, max_size=2),
    needs=st.lists(names, max_size=2),
    includes=st.lists(names, max_size=2),
    trim=st.booleans(),
    pieces=st.lists(pieces, max_size=2),
)


@settings(max_examples=40)
@given(st.builds(Manifest, names, names, st.lists(sessions, max_size=3)))
def test_any_manifest_comes_back_the_same(manifest):
    stored = b"".join(encode_manifest(manifest))
    assert stored.isascii()
    assert decode_manifest(stored.splitlines(), "id") == manifest


def test_version_1_stays_as_it_is():
    manifest = decode_manifest(SPECIMEN, "id")
    assert manifest.sessions[0].id.encode(errors="surrogateescape") == b"caf\xe9"
    assert list(encode_manifest(manifest)) == SPECIMEN


def test_a_manifest_that_is_cut_short_anywhere_is_damaged():
    stored = b"".join(SPECIMEN)
    for length in range(len(stored) - 1):
        with pytest.raises(DamageError, match="manifest of snapshot abcd is damaged"):
            decode_manifest(stored[:length].splitlines(), "abcd")


@given(st.integers(0, len(b"".join(SPECIMEN)) - 1), st.binary(max_size=3))
def test_changed_bytes_give_a_manifest_or_a_clear_error(at, others):
    stored = b"".join(SPECIMEN)
    try:
        manifest = decode_manifest((stored[:at] + others + stored[at + 1 :]).splitlines(), "abcd")
    except FootprintError as error:
        assert "manifest of snapshot abcd" in str(error)
    else:
        assert len(manifest.sessions) == 1


def test_a_newer_version_asks_for_an_upgrade_whatever_else_it_holds():
    with pytest.raises(FootprintError, match=r"version 2.*Upgrade") as refusal:
        decode_manifest([b'{"format":"agentfootprint-sessions","version":2}', b"?"], "abcd")
    assert not isinstance(refusal.value, DamageError)
