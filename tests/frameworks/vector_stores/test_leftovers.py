"""The rules for leftovers: where they must stay silent, and on stores that are not folders."""

import os
import random
import sys
from contextlib import suppress
from datetime import timedelta

import obstore.store
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scans import scan_here
from support.vector_stores import write_chroma, write_lance

from agentfootprint import Archive, plan_slim, take_baseline
from agentfootprint.frameworks.lancedb.manifest import read_manifest


def leftovers(store, **options):
    findings = scan_here(store, **options).findings
    return {each.kind: each for each in findings if each.kind in ("orphans", "old-versions")}


@pytest.fixture
def store(tmp_path):
    write_chroma(tmp_path / "store/memory", live=1, deleted=2)
    write_lance(tmp_path / "store/notes.lance", "a", "ab", "bc", "cd")
    return tmp_path / "store"


def sizes(store, **options):
    return {kind: found.bytes for kind, found in leftovers(store, **options).items()}


EXPECTED = {"orphans": 80_004 + 80_008, "old-versions": 2 * 80_000 + 37 + 50 + 50}


@pytest.mark.parametrize("quick", [False, True])
def test_exactly_the_unneeded_files_are_counted(store, quick):
    assert sizes(store, quick=quick) == EXPECTED


def test_in_an_archive(store, tmp_path):
    archive = Archive(tmp_path / "archive")
    archive.add(store)
    assert sizes(archive.snapshot()) == EXPECTED


@pytest.mark.slow
def test_in_a_bucket(store, s3):
    bucket = obstore.store.from_url("s3://bucket/vectors", client_options={"allow_http": True})
    for path in filter(lambda path: path.is_file(), store.rglob("*")):
        bucket.put(path.relative_to(store).as_posix(), path.read_bytes())
    assert sizes("s3://bucket/vectors") == EXPECTED


def test_the_ten_largest_orphans_are_named(tmp_path):
    orphans = write_chroma(tmp_path, live=1, deleted=12)
    assert leftovers(tmp_path)["orphans"].place == ", ".join(orphans[:10]) + " and 2 more"


def test_each_database_speaks_only_for_the_folders_beside_it(tmp_path):
    write_chroma(tmp_path / "inner", live=3, deleted=0)
    write_chroma(tmp_path, live=0, deleted=0)
    assert not leftovers(tmp_path)


def test_a_folder_with_other_files_is_no_orphan(tmp_path):
    (orphan,) = write_chroma(tmp_path, live=1, deleted=1)
    (tmp_path / orphan / "notes.txt").write_text("Mine.")
    assert not leftovers(tmp_path)


@pytest.mark.parametrize("length", [0, 50, 4096, -100])
def test_a_catalogue_that_is_cut_short_proves_nothing(store, length):
    for path in (store / "memory/chroma.sqlite3", store / "notes.lance/_versions/4.manifest"):
        path.write_bytes(path.read_bytes()[: min(length, path.stat().st_size - 1)])
    assert not leftovers(store)


def test_a_store_that_is_partly_in_the_scan_proves_nothing(store):
    (store / "notes.lance/data/d.lance").unlink()
    (store / "memory/chroma.sqlite3").unlink()
    assert not leftovers(store)


def test_a_folder_that_cannot_be_listed_may_hold_a_tag(store, monkeypatch):
    (store / "notes.lance/_refs").mkdir()
    scandir = os.scandir

    def refusing(folder):  # Permissions do not stop root.
        if str(folder).endswith("_refs"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refusing)
    assert set(leftovers(store)) == {"orphans"}


def test_a_baseline_may_hide_a_tag(tmp_path):
    (tmp_path / "_refs/tags").mkdir(parents=True)
    (tmp_path / "_refs/tags/release.json").write_text('{"version": 1}')
    baseline = take_baseline(tmp_path)
    write_lance(tmp_path, "a", "b")
    assert not leftovers(tmp_path, baseline=baseline)
    assert not leftovers([tmp_path / "data", tmp_path / "_versions"])


@pytest.mark.parametrize("path", ["_refs/branches/b.json", "_refs/tags/t.json"])
def test_a_branch_or_an_unreadable_tag_may_need_any_version(tmp_path, path):
    write_lance(tmp_path, "a", "b")
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text("{}")
    assert not leftovers(tmp_path)


def test_an_unknown_feature_may_need_any_file(tmp_path):
    write_lance(tmp_path, "a", "b", features=1 << 6)
    assert not leftovers(tmp_path)


def test_a_write_that_is_under_way_is_no_old_version(store):
    (store / "notes.lance/data/new.lance").write_bytes(bytes(50_000))
    assert sizes(store) == EXPECTED


@pytest.mark.parametrize(("ending", "is_opaque"), [(b"LANC", False), (b"LAND", True)])
def test_packed_numbers_are_not_opaque(tmp_path, ending, is_opaque):
    (tmp_path / "index").write_bytes(b"\x01" + random.Random(0).randbytes(3_000_000) + ending)
    assert bool(scan_here(tmp_path).content.opaque) == is_opaque


@given(st.binary(max_size=60))
def test_damage_to_a_manifest_raises_only_value_error(body):
    with suppress(ValueError):
        manifest = read_manifest(len(body).to_bytes(4, "little") + body + bytes(12) + b"LANC")
        assert all("/" in name for name in manifest.needs)


def test_without_lance_slim_leaves_its_tables_and_names_the_extra(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "lance", None)
    (left,) = plan_slim(store, archive=None, quiet_for=timedelta()).apply().left
    assert "notes.lance" in left.name and "'lancedb' extra" in left.why
    assert sizes(store) == {"old-versions": EXPECTED["old-versions"]}
