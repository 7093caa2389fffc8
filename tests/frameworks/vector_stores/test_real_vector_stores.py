"""Leftovers in stores that the real Chroma and LanceDB write, each in its own environment."""

import json
import os
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from support.scans import scan_here

from agentfootprint import Archive, plan_restore, plan_slim
from agentfootprint.bench.environments import ensure_environment
from agentfootprint.frameworks.framework import Framework

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent


def run_script(package, script, stores, tmp_path_factory):
    """Gives what the script prints, a JSON document a line."""
    python = ensure_environment(Framework(folder=HERE, package=package), package).python
    variables = {"HOME": str(tmp_path_factory.mktemp("home")), "ANONYMIZED_TELEMETRY": "False"}
    printed = subprocess.check_output([python, HERE / script, *stores], env=variables, timeout=600)
    return [json.loads(line) for line in printed.splitlines()]


def write_stores(package, script, tmp_path_factory):
    folder = tmp_path_factory.mktemp(package)
    run_script(package, script, [folder], tmp_path_factory)
    return folder


@pytest.fixture(scope="module")
def chroma(tmp_path_factory):
    return write_stores("chromadb", "write_chroma.py", tmp_path_factory)


@pytest.fixture(scope="module")
def lance(tmp_path_factory):
    return write_stores("lancedb", "write_lancedb.py", tmp_path_factory)


def findings(store):
    return {finding.kind: finding for finding in scan_here(store).findings}


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_folders_of_deleted_collections_are_orphans(chroma):
    deleted = (chroma / "deleted.txt").read_text().split()
    first, *others = scan_here(chroma / "dropped").findings
    assert (first.kind, first.tool) == ("orphans", "chroma")
    assert sorted(first.place.split(", ")) == sorted(deleted) and len(deleted) == 2
    assert first.recoverable == sum(size(chroma / "dropped" / folder) for folder in deleted)
    assert "opaque" not in [finding.kind for finding in others]


@pytest.mark.parametrize("name", ["healthy", "emptied"])
def test_a_collection_that_exists_is_no_orphan(chroma, name):
    assert not {"orphans", "opaque"} & set(findings(chroma / name))


def test_a_public_chroma_store_has_no_orphans(public):
    assert "orphans" not in findings(public / "chroma")


@pytest.mark.parametrize(
    ("name", "tolerance"),
    # Where there are small fragments, LanceDB's cleanup also merges them.
    [("overwritten", 0), ("partly-tagged", 0), ("edited", 0.01), ("appended", 0.1)],
)
def test_old_versions_are_what_lancedb_then_frees(lance, name, tolerance):
    found = findings(lance / name)
    freed = size(lance / name) - size(lance / f"{name}-cleaned")
    assert found["old-versions"].recoverable == pytest.approx(freed, rel=tolerance)
    assert (found["old-versions"].tool, found["old-versions"].place) == ("lancedb", "notes.lance")
    assert "opaque" not in found
    assert not {"old-versions", "opaque"} & set(findings(lance / f"{name}-cleaned"))


@pytest.mark.parametrize("name", ["healthy", "restored", "tagged"])
def test_files_that_a_kept_version_needs_are_not_old(lance, name):
    assert not {"old-versions", "opaque"} & set(findings(lance / name))
    assert size(lance / f"{name}-cleaned") > 0.95 * size(lance / name)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def slim(store, archive):
    return plan_slim(store, archive=Archive(archive), quiet_for=timedelta())


def slimmed_copy(original, folder):
    """Slims a copy, undoes that byte for byte, and slims it again."""
    store = shutil.copytree(original, folder / f"it's 100% #é {original.name}")
    archive = folder / f"{original.name}-archive"
    plan = slim(store, archive)
    outcome = plan.apply()
    assert (outcome.failures, outcome.left) == ([], [])
    assert size(original) - size(store) == pytest.approx(plan.frees, rel=0.05)
    plan_restore(store, Archive(archive), snapshot=outcome.snapshot).apply()
    assert contents(store) == contents(original)
    slim(store, archive).apply()
    return store


def test_chroma_gives_the_same_answers_after_a_slim(chroma, tmp_path, tmp_path_factory):
    original = shutil.copytree(chroma / "dropped", tmp_path / "dropped")
    store = slimmed_copy(original, tmp_path)
    gone = {path.name for path in original.iterdir() if not (store / path.name).exists()}
    assert gone == set((chroma / "deleted.txt").read_text().split())
    before, after = run_script("chromadb", "ask_chroma.py", [original, store], tmp_path_factory)
    assert after == before and before["kept"]["count"] == 1100


def test_lancedb_gives_the_same_answers_after_a_slim(lance, tmp_path, tmp_path_factory):
    kept = {"edited": [], "appended": [], "restored": [], "partly-tagged": [1]}
    originals = [lance / name for name in kept]
    stores = [slimmed_copy(original, tmp_path) for original in originals]
    asked = run_script("lancedb", "ask_lancedb.py", originals + stores, tmp_path_factory)
    for tagged, before, after in zip(kept.values(), asked, asked[len(kept) :], strict=False):
        assert after["answers"] == before["answers"]
        assert after["versions"] == [*tagged, before["versions"][-1]] != before["versions"]
    assert asked[0]["answers"]["latest"]["matching"] and asked[-1]["answers"]["release"]


def test_a_failed_write_that_lance_takes_is_archived_too(lance, tmp_path):
    original = shutil.copytree(lance / "overwritten", tmp_path / "failed")
    data = original / "notes.lance/data"
    for name in ("abandoned.lance", "under-way.lance"):
        (data / name).write_text(name)
    os.utime(data / "abandoned.lance", (1e9, 1e9))
    data = slimmed_copy(original, tmp_path) / "notes.lance/data"
    assert (data / "under-way.lance").exists() and not (data / "abandoned.lance").exists()


def test_a_version_that_is_tagged_after_the_plan_stays(lance, tmp_path):
    store = shutil.copytree(lance / "overwritten", tmp_path / "store")
    plan = slim(store, tmp_path / "archive")
    shutil.copytree(lance / "tagged/notes.lance/_refs", store / "notes.lance/_refs")
    before = contents(store)
    (left,) = plan.apply().left
    assert "changed" in left.why and contents(store) == before
