"""A known text, wrapped in random stacks of encodings, is found whole and exactly as often."""

import base64
import bz2
import gzip
import io
import json
import lzma
import pickle
import random
import tarfile
import tempfile
import zlib
from pathlib import Path

import apsw
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_stores import make_document
from support import scan_here, scan_with, write_jsonl

from agentfootprint.core.zstd import zipfile, zstd
from agentfootprint.sources.records import Limits

DOCUMENT = make_document(16 * 1024, "stacks")


def raw(value):
    return value.encode() if isinstance(value, str) else value


def text(value):
    return value if isinstance(value, str) else base64.b64encode(value).decode()


def zipped(value, method):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("member"), value, method)
    return buffer.getvalue()


def tarred(value):
    buffer, entry = io.BytesIO(), tarfile.TarInfo("member")
    entry.size = len(raw(value))
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(raw(value)))
    return buffer.getvalue()


def database(values, encoding="UTF-8"):
    db = apsw.Connection(":memory:")
    db.execute(f"PRAGMA encoding='{encoding}'; CREATE TABLE t (body)")
    db.executemany("INSERT INTO t VALUES (?)", [(value,) for value in values])
    return db.serialize("main")


pack = msgspec.msgpack.encode
LAYERS = {
    "json": lambda v, n: json.dumps({"n": n, "v": text(v)}, ensure_ascii=n % 2 == 0),
    "json indented": lambda v, n: json.dumps([{"n": n, "v": text(v)}], indent=2),
    "json list": lambda v, n: json.dumps([n, text(v)]),
    "json string": lambda v, n: json.dumps(text(v)),
    "json with NaN": lambda v, n: json.dumps({"n": float("nan"), "s": "\ud83d", "v": text(v)}),
    "json lines": lambda v, n: json.dumps({"n": n}) + "\n" + json.dumps({"v": text(v)}) + "\n",
    "log": lambda v, n: f"10:00:0{n} [main] got {json.dumps({'v': text(v)})} ok\n",
    "log of a list": lambda v, n: f"10:00:0{n} got {json.dumps([text(v)])}\n",
    "log of base64": lambda v, n: f"10:00:0{n} blob: {base64.b64encode(raw(v)).decode()}\n",
    "msgpack": lambda v, n: pack({"n": n, "v": v}),
    "msgpack value": lambda v, n: pack(v),
    "msgpack ext": lambda v, n: pack([msgspec.msgpack.Ext(5, pack([n, v]))]),
    "base64": lambda v, n: base64.b64encode(raw(v)).decode(),
    "base64 wrapped": lambda v, n: base64.encodebytes(raw(v)).decode(),
    "base64 url": lambda v, n: base64.urlsafe_b64encode(raw(v)).decode().rstrip("="),
    "data url": lambda v, n: "data:text/plain;base64," + base64.b64encode(raw(v)).decode(),
    "hex": lambda v, n: raw(v).hex(),
    "gzip": lambda v, n: gzip.compress(raw(v), mtime=n),
    "zlib": lambda v, n: zlib.compress(raw(v), 1 + 2 * n),
    "zstd": lambda v, n: zstd.compress(raw(v)),
    "xz": lambda v, n: lzma.compress(raw(v), preset=0),
    "bzip2": lambda v, n: bz2.compress(raw(v)),
    "zip": lambda v, n: zipped(v, zipfile.ZIP_DEFLATED),
    "zip zstd": lambda v, n: zipped(v, zipfile.ZIP_ZSTANDARD),
    "tar": lambda v, n: tarred(v),
    "jsonb": lambda v, n: apsw.jsonb_encode({"n": n, "v": text(v)}),
    "pickle": lambda v, n: pickle.dumps({"n": n, "v": v}, protocol=3 + n % 3),
    "old pickle": lambda v, n: pickle.dumps({"n": n, "v": v}, protocol=n % 3),
    "sqlite": lambda v, n: database([v]),
}


def as_files(store, values):
    for index, value in enumerate(values):
        (store / str(index)).write_bytes(raw(value))


HOLDERS = {
    "files": as_files,
    "cells": lambda store, values: (store / "s").write_bytes(database(values)),
    "utf-16 cells": lambda store, values: (store / "s").write_bytes(database(values, "UTF-16be")),
    "lines": lambda store, values: write_jsonl(store / "s", [{"v": text(v)} for v in values]),
}


def check_stacks(stacks, holder):
    values = []
    for index, stack in enumerate(stacks):
        value = DOCUMENT
        for layer in stack:
            value = LAYERS[layer](value, index)
        values.append(value)
    with tempfile.TemporaryDirectory() as folder:
        store, inputs = Path(folder, "store"), Path(folder, "document")
        store.mkdir()
        inputs.write_bytes(DOCUMENT.encode())
        HOLDERS[holder](store, values)
        found = scan_here(store, inputs=inputs)
    assert found.undecoded == []
    assert found.echo.mean == len(stacks)
    assert found.duplication.content == pytest.approx(len(stacks), rel=0.05)


@pytest.mark.parametrize("outer", LAYERS)
def test_every_pair_of_layers(outer):
    for inner in LAYERS:
        check_stacks([[inner, outer], [inner, outer], [outer, inner]], "files")


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(list(LAYERS)), max_size=5), min_size=2, max_size=4),
    st.sampled_from(list(HOLDERS)),
)
def test_random_stacks(stacks, holder):
    check_stacks(stacks, holder)


@pytest.mark.parametrize("layer", LAYERS)
def test_damage_never_crashes_and_every_byte_is_still_counted(layer, tmp_path):
    rng, whole = random.Random(layer), raw(LAYERS[layer](json.dumps({"v": DOCUMENT[:600]}), 1))
    damaged = []
    for _ in range(60):
        data = bytearray(whole[: rng.choice([len(whole), rng.randrange(1, len(whole))])])
        for _ in range(rng.randrange(4)):
            data[rng.randrange(min(len(data), rng.choice([24, 300, 10**6])))] = rng.randrange(256)
        damaged.append(bytes(data))
    as_files(tmp_path, damaged)
    (tmp_path / "cells").write_bytes(database(damaged))
    found = scan_here(tmp_path, by=["path", "session"])
    assert found.bytes.total == sum(path.stat().st_size for path in tmp_path.iterdir())


@pytest.mark.parametrize("layer", ["gzip", "zlib", "zstd", "xz", "zip"])
def test_a_truncated_container_is_named(layer, tmp_path):
    whole = LAYERS[layer](DOCUMENT, 1)
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    (gap,) = scan_here(tmp_path).undecoded
    assert (gap.reason, gap.file, gap.bytes) == ("damaged", "cut", len(whole) // 2)
    assert layer in gap.detail


def test_a_pickle_is_never_executed(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    (tmp_path / "state").write_bytes(pickle.dumps([Trap(), DOCUMENT]))
    assert scan_here(tmp_path).content.bytes >= len(DOCUMENT)
    assert not (tmp_path / "sprung").exists()


def test_a_json_input_is_found_again(tmp_path):
    document = json.dumps({"rows": DOCUMENT.splitlines()}, indent=1)
    (tmp_path / "input.json").write_text(document)
    store = write_jsonl(tmp_path / "store", [{"n": n, "result": document} for n in range(3)])
    assert scan_here(store, inputs=tmp_path / "input.json").echo.mean == 3


def test_a_document_inside_longer_prompts_is_found(tmp_path):
    prompts = [{"prompt": f"Question {n}: {DOCUMENT} Answer in {n} words."} for n in range(4)]
    assert scan_here(write_jsonl(tmp_path / "s", prompts)).duplication.content > 3


def nested_gzip(depth):
    data = b"text"
    for _ in range(depth):
        data = gzip.compress(data)
    return data


@pytest.mark.parametrize(
    ("data", "detail"),
    [
        (b"[" * 300 + b"]" * 300, "nested more than 200 deep"),
        (b"[" * 100_000 + b"]" * 100_000, "nested more than 200 deep"),
        (b"\x91" * 100_000 + b"\xc0", "nested more than 200 deep"),
        (nested_gzip(20), "more than 16 containers deep"),
        (zstd.compress(b"line\n" * 2_000_000), "expands to over"),
        (pack([zstd.compress(b"line\n" * 2_000_000)]), "expands to over"),
        (b'{"a": 1}\n{"v": "' + b"x" * 9_000_000 + b'"}\n', "a record of over 500 kB"),
        (database(["x" * 600_000]), "a record of over 500 kB"),
    ],
    ids=["deep", "very deep", "deep msgpack", "gzips", "bomb", "inner bomb", "line", "cell"],
)
def test_past_a_limit_the_scan_says_so_and_goes_on(data, detail, tmp_path):
    (tmp_path / "past").write_bytes(data)
    (tmp_path / "sound").write_text(DOCUMENT)
    limits = Limits(record_bytes=500_000, expansion_bytes=1_000_000, expansion_ratio=10)
    found = scan_with(tmp_path, limits=limits)
    assert not found.complete
    assert detail in found.warnings[0]
    assert found.content.unique >= len(DOCUMENT)
