"""Breakdowns by tenant and idle time, in a scan, in `diff` and in Prometheus's text."""

import random
import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families
from support.files import write_jsonl
from support.langgraph_graphs import chat, talk
from support.mongo_server import saver_at
from support.old_threads import write_threads

from agentfootprint import scan
from agentfootprint.measure.footprint import Interval, Sample, Share
from agentfootprint.report.formats.breakdown_series import breakdown_series

ODD_NAME = 'glo"bex\\\n'


def fill(place):
    write_threads(place, {"a": 0.5, "b": 40}, {"tenant": "acme", "org": 7})
    write_threads(place, {"c": 3}, {"tenant": ODD_NAME})
    return write_threads(place, {"d": 400})


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("tenants") / "threads.sqlite")


def sizes(shares):
    return {share.name: share.bytes for share in shares}


def assert_labelled_by_session(store):
    by_session = sizes(scan(store, by="session", isolate=False).breakdown)
    footprint = scan(store, by=["tenant", "idle"], isolate=False)
    tenants = {share.name: sizes(share.children) for share in footprint.breakdown}
    assert tenants["acme"] == {"under a day": by_session["a"], "30 to 365 days": by_session["b"]}
    assert tenants[ODD_NAME] == {"1 to 7 days": by_session["c"]}
    assert tenants["(none)"] == {"over a year": by_session["d"]}
    assert sum(sizes(footprint.breakdown).values()) == footprint.bytes.total


def test_a_sessions_bytes_go_to_its_tenant_and_idle_time(threads):
    assert_labelled_by_session(threads)


def test_the_same_on_postgres(postgres):
    assert_labelled_by_session(fill(postgres))


def test_the_same_on_mongodb(mongo):
    with saver_at(mongo) as saver:
        talk(chat(saver), 2, "a", metadata={"tenant": "acme"})
    by_session = sizes(scan(mongo, by="session", isolate=False).breakdown)
    assert sizes(scan(mongo, by="tenant", isolate=False).breakdown)["acme"] == by_session["a"]


def test_threads_of_one_name_in_two_databases_stay_apart():
    for tenant in ("acme", "globex"):
        write_threads(Path(f"store/{tenant}.db"), {"1": 1}, {"tenant": tenant}, rounds=1)
    rows = scan("store", by=["tenant", "file"], isolate=False).breakdown
    files = {share.name: list(sizes(share.children)) for share in rows}
    assert (files["acme"], files["globex"]) == (["acme.db"], ["globex.db"])


def test_sessions_whose_keys_have_several_columns(stores):
    (database,) = (stores / "current").glob("google-adk*/**/*.db")
    rows = sizes(scan(shutil.copy(database, "adk.db"), by="idle", isolate=False).breakdown)
    by_session = sizes(scan("adk.db", by="session", isolate=False).breakdown)
    in_sessions = sum(size for name, size in by_session.items() if not name.startswith("("))
    assert sum(rows.values()) - rows["(no session)"] == in_sessions > 0


def test_another_key_and_a_mistyped_one(threads, as_json, cli):
    saved = as_json("scan", threads, "--by", "tenant", "--tenant-key", "org", to="org.json")
    assert {row["name"] for row in saved["breakdown"]} == {"7", "(none)", "(no session)"}
    mistyped = as_json("scan", threads, "--by", "tenant", "--tenant-key", "Org", to="other.json")
    assert "The keys are: org, tenant." in mistyped["warnings"][0]
    assert "different keys" in as_json("diff", "org.json", "other.json")["unavailable"]["tenant"]
    assert [row["change"] for row in as_json("diff", "org.json", threads)["changes"]["tenant"]] == [
        0
    ]
    write_jsonl(Path("store/chat.jsonl"), [{"role": "user", "content": "Hello"}])
    assert "No known tool's sessions" in cli("scan", "store", "--by", "idle")[1]


def test_diff_says_which_tenant_grew(threads, as_json, cli):
    shutil.copy(threads, "later.sqlite")
    write_threads(Path("later.sqlite"), {"e": 0}, {"tenant": "initech"}, rounds=4)
    difference = as_json("diff", threads, "later.sqlite", "--by", "tenant,idle")
    changes = difference["changes"]
    assert {by: rows[0]["name"] for by, rows in changes.items()} == {
        "tenant": "initech",
        "idle": "under a day",
    }
    assert sum(row["change"] for row in changes["tenant"]) == difference["total"]["change"]
    assert "Cannot compare by 'tenants'" in cli("diff", threads, threads, "--by", "tenants")[1]


def test_prometheus_carries_the_breakdown(threads, as_json, cli):
    saved = as_json("scan", threads, "--by", "tenant,idle", to="scan.json")
    for most, tenants in ((100, {"acme", ODD_NAME, "(none)", "(no session)"}), (2, None)):
        assert cli("report", "scan.json", "--prometheus", "a.prom", "--max-series", most)[0] == 0
        families = {f.name: f for f in text_string_to_metric_families(Path("a.prom").read_text())}
        samples = families["agentfootprint_breakdown_bytes"].samples
        assert sum(sample.value for sample in samples) == saved["bytes"]["total"]
        assert all(set(sample.labels) == {"source", "tenant", "idle"} for sample in samples)
        assert {sample.labels["tenant"] for sample in samples} == (tenants or {"acme", "(others)"})


@pytest.mark.parametrize("seed", range(5))
def test_any_breakdown_fits_any_bound_and_keeps_its_total(seed):
    chance, by = random.Random(seed), ["file", "table", "path"]

    def rows(dimensions):
        if dimensions[:1] == ["table"] and chance.random() < 0.3:
            dimensions = dimensions[1:]
        shares = []
        for name in range(chance.randint(1, 9) if dimensions else 0):
            children = rows(dimensions[1:]) if name != 5 else []
            size = sum(sizes(children).values()) or chance.randint(1, 5)
            shares.append(
                Share(str(name) if name != 5 else "(others)", size, dimensions[0], children)
            )
        return shares

    real, breakdown = scan("store", by=by, isolate=False), rows(by)
    total = sum(sizes(breakdown).values())
    footprint = replace(real, breakdown=breakdown, bytes=replace(real.bytes, total=total))
    for most in (1, 2, 10, 1000):
        series = list(breakdown_series(footprint, most))
        assert len({tuple(labels.values()) for labels, _ in series}) == len(series) <= most
        assert sum(size for _, size in series) == total


def test_an_estimate_is_never_taken_for_exact(as_json, cli):
    exact = scan("store", by="path", isolate=False)
    Path("exact.json").write_bytes(msgspec.json.encode(exact))
    rows = [Share("content", 3000, "path", interval=Interval(2500, 3000))]
    sample = Sample(0, 1, 10, {"channels.other": Interval(0, 3000)})
    estimate = replace(exact, breakdown=rows, sample=sample)
    Path("estimate.json").write_bytes(msgspec.json.encode(estimate))
    # The sample may have missed what the full scan has, so that is not said to be gone.
    content, others = as_json("diff", "exact.json", "estimate.json")["changes"]["path"]
    assert (content["name"], content["margin"], others["name"]) == ("content", 500, "(others)")
    assert "~+3.00 kB ±500 B" in cli("diff", "exact.json", "estimate.json")[1]
    assert cli("check", "estimate.json", "--max-bytes", "3kB")[0] == 0
    assert cli("check", "exact.json", "--no-credentials")[0] == 0
    assert "a sample cannot show" in cli("check", "estimate.json", "--no-credentials")[1]
    assert 'sampled{source="store"} 1' in cli("report", "estimate.json", "--prometheus", "-")[1]
