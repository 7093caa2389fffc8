"""Scans of a real S3 server."""

from urllib.request import Request, urlopen

import obstore.store
import pytest
from postgres_server import free_port
from stores_apart import comparable, scan_in_parts
from support import scan_here

from agentfootprint import FootprintError, read_history
from agentfootprint.cli.main import run
from agentfootprint.sources.bucket_tree import BucketTree


def test_a_prefix_gives_the_figures_of_the_same_files_on_disk(fleet, fleet_url):
    local = scan_in_parts(fleet)
    assert local.duplication.content > 2 and local.complete
    assert comparable(scan_in_parts(fleet_url)) == comparable(local)


def test_one_object_brings_its_log(fleet, fleet_url):
    name = "killed/checkpoints.sqlite"
    assert (fleet / f"{name}-wal").stat().st_size
    assert comparable(scan_here(f"{fleet_url}/{name}")) == comparable(scan_here(fleet / name))
    assert read_history(f"{fleet_url}/{name}") == read_history(fleet / name)


def test_several_addresses_are_named_in_full_and_counted_once(fleet, fleet_url):
    found = scan_here([f"{fleet_url}/", f"{fleet_url}/killed", fleet / "killed"], top=100)
    twice = scan_here(fleet / "killed", quick=True).bytes.total
    assert found.bytes.total == scan_here(fleet, quick=True).bytes.total + twice
    assert f"{fleet_url}/killed/checkpoints.sqlite" in [row.name for row in found.breakdown]


def test_the_objects_that_stand_for_folders_are_no_files(s3):
    for key in ("marked/", "marked/inner/", "marked/inner/empty"):
        urlopen(Request(f"{s3}/bucket/{key}", b"", method="PUT")).close()
    assert [file.name for file in BucketTree("s3://bucket/marked").files()] == ["inner/empty"]


@pytest.mark.parametrize("fate", ["replaced", "deleted"])
def test_an_object_that_changes_meanwhile_is_named(s3, fate):
    store = obstore.store.from_url(f"s3://bucket/{fate}", client_options={"allow_http": True})
    for name in ("steady", "changing"):
        store.put(name, b"the first text\n")

    class Changing(BucketTree):
        def files(self):
            listed = super().files()
            store.put("changing", b"another text!!\n") if fate == "replaced" else store.delete(
                "changing"
            )
            return listed

    found = scan_here(Changing(f"s3://bucket/{fate}"))
    assert not found.complete
    assert any("changing" in line and f"was {fate}" in line for line in found.warnings)


@pytest.mark.parametrize(
    ("url", "code", "cause"),
    [
        ("s3://bucket/fle", 2, "no object at or below s3://bucket/fle"),
        ("s3://absent/fleet", 4, "bucket does not exist (NoSuchBucket)"),
        ("s3://name:hunter2@bucket/fleet", 2, "s3://BUCKET/PREFIX"),
        ("s3://", 2, "s3://BUCKET/PREFIX"),
    ],
)
def test_a_wrong_address_is_no_empty_store(fleet_url, capsys, url, code, cause):
    assert run(["scan", url]) == code
    said = capsys.readouterr()
    assert cause in said.err and "hunter2" not in said.err and not said.out


def test_an_unreachable_server_is_named(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(
        FootprintError, match=r"Cannot use s3://bucket/fleet: http://127.0.0.1:.*refused"
    ):
        scan_here("s3://bucket/fleet")
