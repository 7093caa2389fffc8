"""Locating: the tree of a store, its cuts, and the names that findings give them."""

import base64
import gzip
import json
import random
import struct
import uuid

import pytest
from support.files import write_jsonl
from support.langgraph_shapes import write_shape
from support.scans import scan_here
from support.shapes import noise, write_rows

from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.engine.record_meter import RecordMeter
from agentfootprint.measure.places.file_names import pattern_for
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.decode.binary import is_numbers
from agentfootprint.sources.records import Batch

CATALOGUE = [{"name": noise(n, 12), "about": noise(-n - 1, 50), "on": True} for n in range(60)]


def only_finding(store):
    (finding,) = scan_here(store).findings
    return finding


@pytest.mark.parametrize(
    "key",
    [
        lambda n: str(uuid.UUID(int=random.Random(n).getrandbits(128))),
        lambda n: f"step_{n}",
        lambda n: noise(n, 12).replace(" ", "x"),
    ],
    ids=["ids", "counters", "words"],
)
def test_keys_that_are_data_collapse(key, tmp_path):
    entries = {key(n): {"note": noise(n, 300), "catalogue": CATALOGUE} for n in range(30)}
    (tmp_path / "all.json").write_text(json.dumps({"entries": entries}))
    finding = only_finding(tmp_path)
    assert (finding.kind, finding.place) == ("constant-payload", "all.json › entries.*.catalogue")
    assert finding.bytes == pytest.approx(29 * len(json.dumps(CATALOGUE)), rel=0.05)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["a/run-7.jsonl"], "a/run-7.jsonl"),
        (["a/run-7.jsonl", "a/run-12.jsonl"], "a/run-*.jsonl"),
        (["2026/01/s-2026-01-02T10-00.json", "2026/02/s-2026-02-03T11-30.json"], "2026/*/s-*.json"),
        ([f"{uuid.UUID(int=n << 120)}/state.db" for n in (171, 205)], "*/state.db"),
        (["left.log", "right.log"], "*.log"),
    ],
)
def test_file_names_collapse(names, pattern):
    assert pattern_for(dict.fromkeys(names, 1)) == pattern


def test_each_layer_of_encoding_is_weighed_as_it_is_stored(tmp_path):
    packed = base64.b64encode(gzip.compress(json.dumps(CATALOGUE * 20).encode())).decode()
    write_jsonl(tmp_path / "s", [{"own": noise(n, 3000), "packed": packed} for n in range(20)])
    finding = only_finding(tmp_path)
    assert finding.place == "s › packed"
    assert finding.bytes == pytest.approx(20 * len(packed), rel=0.06)


@pytest.mark.parametrize(
    "alter",
    [
        lambda lines: "\n".join(f"{n:>6}→{line}" for n, line in enumerate(lines, 1)),
        lambda lines: "<result>" + "\n".join(f"  {line}" for line in lines) + "</result>",
    ],
    ids=["numbered", "wrapped"],
)
@pytest.mark.parametrize(("count", "lines"), [(40, 30), (3, 700)], ids=["many", "few-and-long"])
def test_an_altered_copy_is_found(alter, count, lines, tmp_path):
    files = [[noise((n, at).__repr__(), 60) for at in range(lines)] for n in range(count)]
    write_jsonl(tmp_path / "s", [{"raw": "\n".join(f), "shown": alter(f)} for f in files])
    finding = only_finding(tmp_path)
    assert (finding.kind, finding.place) == ("same-value-twice", "s › shown")
    assert "line numbers or a wrapper" in finding.evidence


def test_an_altered_copy_is_found_beside_its_original_when_both_recur(tmp_path):
    files = [[noise(f"{n}/{at}", 60) for at in range(400)] for n in range(6)]
    numbered = ["\n".join(f"{n}: {line}" for n, line in enumerate(lines)) for lines in files]
    states = [{"shown": a, "raw": "\n".join(b)} for a, b in zip(numbered, files, strict=True)]
    write_jsonl(tmp_path / "s", [{"state": state} for state in states + states[:5]])
    finding = scan_here(tmp_path).findings[0]
    assert finding.kind == "same-value-twice"
    assert finding.place in ("s › state.shown", "s › state.raw")


@pytest.mark.parametrize("longer", ["talk", "events"])
def test_the_conversation_has_the_original_and_the_log_the_copy(longer, tmp_path):
    texts = [noise(n, 3000) for n in range(20)]
    for name, label in (("talk", {"role": "tool"}), ("events", {"level": "info"})):
        own = [noise("more", 9000)] if name == longer else []
        write_jsonl(tmp_path / name, [{**label, "text": text} for text in texts + own])
    first = scan_here(tmp_path).findings[0]
    assert (first.kind, first.place) == ("same-value-twice", "events › text")


def test_a_model_that_quotes_a_few_short_files_stores_no_copies(tmp_path):
    files = [[noise(f"{n}/{at}", 60) for at in range(100)] for n in range(3)]
    numbered = ["\n".join(f"{n}: {line}" for n, line in enumerate(lines)) for lines in files]
    records = [{"read": a, "said": "\n".join(b)} for a, b in zip(numbered, files, strict=True)]
    write_jsonl(tmp_path / "s", records)
    assert scan_here(tmp_path).findings == []


def test_logs_whose_lines_end_alike_are_no_copies(tmp_path):
    def log(seed):
        ending = "was answered with status 200 and cached"
        return "\n".join(f"{noise(f'{seed}/{n}', 40)} {ending}" for n in range(30))

    write_jsonl(tmp_path / "s", [{"out": log(n), "err": log(-n - 1)} for n in range(40)])
    assert scan_here(tmp_path).healthy


@pytest.mark.parametrize(
    "grow",
    [
        lambda entries: entries[::-1],
        lambda entries: [entry["said"] for entry in entries],
        lambda entries: dict(sorted((entry["id"], entry) for entry in entries)),
    ],
    ids=["newest first", "strings", "sorted mapping"],
)
def test_a_collection_may_grow_anywhere(grow, tmp_path):
    entries = [
        {"id": random.Random(n).randbytes(8).hex(), "said": noise(n, 400)} for n in range(40)
    ]
    write_jsonl(tmp_path / "s", [{"n": n, "seen": grow(entries[:n])} for n in range(1, 41)])
    finding = only_finding(tmp_path)
    assert (finding.kind, finding.place) == ("history-resaved", "s › seen")
    assert finding.bytes > 0.9 * (tmp_path / "s").stat().st_size


def test_no_byte_is_counted_twice(tmp_path):
    image = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(3000)).decode()
    entries = [{"said": noise(n, 400), "image": image} for n in range(30)]
    records = [
        {
            "level": "DEBUG",
            "time": 1.7e9 + n * 5 * 86_400,
            "seen": entries[:n],
            "all": CATALOGUE * 5,
        }
        for n in range(30)
    ]
    found = scan_here(write_jsonl(tmp_path / "s", records))
    assert len(found.findings) >= 3
    assert sum(finding.bytes for finding in found.findings) <= found.bytes.total + 3


def test_a_healthy_store_says_where_its_bytes_are(tmp_path):
    write_rows(tmp_path / "s", "CREATE TABLE t (n, out)", [(n, noise(n, 9000)) for n in range(50)])
    found = scan_here(tmp_path)
    assert (found.healthy, found.findings) == (True, [])
    assert found.summary.endswith(
        "at t › out: 50 values in 50 records, the largest 9.00 kB. They are distinct."
    )


def test_a_store_that_was_not_decoded_is_not_called_healthy(tmp_path):
    write_jsonl(tmp_path / "s", [{"text": noise(0, 5000)}])
    assert scan_here(tmp_path, quick=True).healthy is None


@pytest.mark.parametrize("code", ["f", "d", "e", "i"])
@pytest.mark.parametrize("count", [384, 100_000])
def test_numbers_in_binary_are_told_from_ciphertext(code, count):
    rng = random.Random(count)
    numbers = [rng.randrange(5000) if code == "i" else rng.gauss(0, 0.05) for _ in range(count)]
    packed = struct.pack(f"<{count}{code}", *numbers)
    assert is_numbers(packed)
    assert not is_numbers(rng.randbytes(len(packed)))


@pytest.mark.slow
def test_a_million_distinct_keys_do_not_grow_the_tree_without_bound():
    def word(number):
        return "".join(chr(97 + number // 26**place % 26) for place in range(5))

    # A hundred keys at each level are too few to be taken for a mapping by id.
    record = {
        word(a): {
            word(b): {word(a * 10_000 + b * 100 + c): 1 for c in range(100)} for b in range(100)
        }
        for a in range(100)
    }
    tally = Tally(16)
    meter = RecordMeter(tally, ScanSettings(now=0, by=(), top=1, level=1), "s", 0)
    meter.measure([Batch("json", [record], [12_000_000], [])])
    assert len(tally.places) < 25_000


def tokens():
    reply = noise(0, 8000)
    run = str(uuid.UUID(int=7))
    return [{"run": run, "delta": {"text": reply[at : at + 4]}} for at in range(0, 8000, 4)]


def each_state_holds_the_last():
    states = [None]
    for n in range(40):
        states.append({"said": noise(n, 1500), "previous": states[-1]})
    return [{"state": state} for state in states]


def edited_documents():
    rng = random.Random(0)
    for document in range(40):
        lines = [noise(f"{document}/{n}", 60) for n in range(40)]
        for _ in range(15):
            lines[rng.randrange(40)] = lines[rng.randrange(40)] = noise(rng.random(), 60)
            yield {"body": "\n".join(lines)}


def facts_by_word():
    facts = [(noise(n, 10).replace(" ", "x"), noise(n, 300)) for n in range(60)]
    return [{"facts": dict(facts[:n])} for n in range(60)]


def hexadecimal():
    return [{"blob": random.Random(n).randbytes(2000).hex()} for n in range(20)]


def numbers_in_a_string():
    rng = random.Random(0)
    return [{"v": " ".join(repr(rng.random()) for _ in range(200))} for _ in range(20)]


def one_long_list():
    lengths = [25_000 if n == 9 else 5 for n in range(30)]
    return [{"hits": [{"f": f"{n}/{k:030}"} for k in range(m)]} for n, m in enumerate(lengths)]


@pytest.mark.parametrize(
    ("records", "kind", "place"),
    [
        (tokens, "row-per-token", "s"),
        (each_state_holds_the_last, "constant-payload", "s › state.previous"),
        (edited_documents, "superseded-versions", "s › body"),
        (facts_by_word, "history-resaved", "s › facts"),
        (hexadecimal, "bytes-as-text", "s › blob"),
        (numbers_in_a_string, "numbers-as-text", "s › v"),
        (one_long_list, "giant-record", "s › hits"),
    ],
)
def test_a_variant_of_a_shape_is_named(records, kind, place, tmp_path):
    found = scan_here(write_jsonl(tmp_path / "s", list(records())))
    first = found.findings[0]
    assert (first.kind, first.place[: len(place)]) == (kind, place)
    assert first.bytes > 0.7 * found.bytes.total


def test_the_labels_of_small_records_are_no_payload(tmp_path):
    labels = {"model": "a-model-with-a-long-name", "stop": "end_of_turn", "tier": "standard"}
    session = str(uuid.UUID(int=7))
    records = [{"session": session, "about": labels, "text": noise(n, 60)} for n in range(300)]
    assert scan_here(write_jsonl(tmp_path / "s", records)).healthy


def random_value(rng, stock, depth):
    """Anything that a record may hold. Values come back out of `stock`, so that some repeat."""
    if stock and rng.random() < 0.35:
        return rng.choice(stock)
    makers = [
        lambda: noise(rng.random(), rng.choice([0, 3, 70, 3000])),
        lambda: rng.choice([None, True, 7, 0.25, [], {}]),
        lambda: [rng.random() for _ in range(40)],
        lambda: base64.b64encode(rng.choice([b"", b"\xff\xd8\xff"]) + rng.randbytes(600)).decode(),
    ]
    if depth:
        makers += 2 * [
            lambda: [random_value(rng, stock, depth - 1) for _ in range(rng.randrange(6))],
            lambda: {k: random_value(rng, stock, depth - 1) for k in rng.sample(KEYS, 3)},
            lambda: json.dumps(random_value(rng, stock, depth - 1)),
        ]
    stock.append(rng.choice(makers)())
    return stock[-1]


KEYS = ["a", "b", "a.b", "", "7", "level", "state", "role", "[]", "*"]


@pytest.mark.parametrize("seed", range(30))
def test_findings_never_add_up_to_more_than_the_store(seed, tmp_path):
    rng, stock = random.Random(seed), []
    for name in "xyz"[: rng.randint(1, 3)]:
        records = [random_value(rng, stock, 3) for _ in range(rng.choice([1, 3, 20]))]
        if rng.random() < 0.5:
            write_jsonl(tmp_path / name, records)
        else:
            write_rows(tmp_path / name, "CREATE TABLE t (v)", [(json.dumps(r),) for r in records])
    found = scan_here(tmp_path)
    assert found.summary
    assert all(finding.place for finding in found.findings)
    assert sum(each.bytes for each in found.findings) <= found.bytes.total + len(found.findings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "kind", "path"),
    [
        ("window", "sliding-window", "kept"),
        ("edited text", "superseded-versions", "kept"),
        ("constant and numbers", "constant-payload", "kept.bundle"),
        ("doubling", "doubling-list", "kept"),
        ("files", "history-resaved", "kept"),
    ],
)
def test_shapes_that_real_langgraph_wrote(shape, kind, path, tmp_path):
    first = scan_here(write_shape(tmp_path / "s.sqlite", shape)).findings[0]
    assert (first.kind, first.place) == (kind, f"checkpoints › checkpoint.channel_values.{path}")
