import csv
import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends

from agentfootprint.study.trajectories import InstanceIdFinder

IDS = [f"org__repo-{number}" for number in (1, 12, 123, 2, 3, 4, 5, 6, 7, 8)]
IN_BUCKET = "assets:\n  trajs: s3://bucket/verified/{}/trajs\n"


@pytest.fixture(autouse=True)
def only_loopback(s3, monkeypatch):
    """Whichever endpoint variable the client prefers, no test can reach AWS."""
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3)


@pytest.fixture
def submit(tmp_path):
    def add(name, *, resolved=IDS[:2], metadata=None, size=None, suffix="yaml"):
        folder = tmp_path / "evaluation" / "verified" / name
        (folder / "results").mkdir(parents=True)
        results = {"resolved": resolved, "generated": IDS}
        (folder / "results" / "results.json").write_text(json.dumps(results))
        if metadata:
            (folder / f"metadata.{suffix}").write_text(metadata)
        if size:
            (folder / "trajs").mkdir()
            for instance in IDS:
                (folder / "trajs" / f"{instance}.traj").write_text("x" * size)
        return folder

    return add


@pytest.fixture
def harvest(study, tmp_path):
    """The exit code, the JSON document, and each row of the table from `resolved` on."""

    def call(*options):
        out = tmp_path / "table.csv"
        code, result, err = study("harvest", tmp_path, "--out", out, "--json", *options)
        assert result, err
        return (
            code,
            result,
            {name: rest for name, *rest in csv.reader(out.read_text().splitlines())},
        )

    return call


@pytest.fixture
def refusing_server():
    """Answers with the status and S3 error code that a bucket's name spells."""
    requests = []

    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers)
            status, code = self.path[1:].partition("?")[0].split("-")
            self.send_response(int(status))
            self.end_headers()
            self.wfile.write(f"<Error><Code>{code}</Code></Error>".encode())

    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "instance"),
    [
        ("a-12.traj", "a-12"),
        ("a-123.traj", None),
        ("xa-12.traj", None),
        ("é/run_a-12_final.json", "a-12"),
        ("a-123/a-1/log", "a-1"),
        ("a-1/like_a-12.txt", "a-1"),
        ("a-1-b.json", "a-1-b"),
    ],
)
def test_ids_match_as_whole_tokens(path, instance):
    assert InstanceIdFinder(["a-1", "a-12", "a-1-b"]).find(path) == instance


def test_local_folders_to_a_study(submit, harvest, study, tmp_path):
    submit("=small", resolved=IDS[:1] * 3, size=10)
    submit("large", resolved=IDS[:3], size=400)
    (submit("middle", size=20) / "trajs" / "org__repo-1234.traj").write_text("stray")
    code, result, rows = harvest()
    assert (code, result["usable"], result["instances"]) == (0, 3, 10)
    assert rows["'=small"] == ["1", "10", "10", "100", "10", "100", ""]
    assert rows["middle"] == ["2", "10", "11", "205", "10", "200", ""]
    _, found, _ = study(tmp_path / "table.csv", "--json")
    assert (found["spread"], found["kendall_tau_b"]) == (40, 1)
    assert found["submissions"][0]["name"] == "=small"


def test_a_bucket_is_listed_past_its_first_page(submit, harvest):
    put = s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object
    for number in range(1200):
        put("bucket", f"verified/paged/trajs/{IDS[number % 10]}/{number}.json", b"abc")
    put("bucket", f"verified/paged/trajs/{IDS[0]}/", b"")
    put("bucket", f"verified/paged/trajs_old/{IDS[0]}.json", b"beside the prefix")
    (submit("paged", metadata=IN_BUCKET.format("paged"), suffix="yml") / "trajs").mkdir()
    code, _, rows = harvest()
    assert (code, rows["paged"]) == (0, ["2", "10", "1200", "3600", "10", "3600", ""])


def test_study_repeats_each_reason(submit, harvest, study, tmp_path):
    for size in (1, 2, 3):
        submit(f"fine{size}", size=size)
    submit("dead", metadata="assets: {trajs: s3://dead/trajs}")
    submit("empty", metadata=IN_BUCKET.format("empty"))
    submit("github", metadata="assets: {trajs: 'https://github.com/org/repo'}")
    submit("no bucket", metadata="assets: {trajs: 's3://'}")
    submit("no assets", metadata="assets:\ninfo: {name: x}")
    submit("no metadata")
    submit("bad yaml", metadata="a: 1\nb: c: d")
    submit("python", metadata="assets: !!python/object/apply:os.getcwd []")
    submit("count", resolved=5, size=1)
    (submit("no results", size=1) / "results" / "results.json").unlink()
    (submit("bad json", size=1) / "results" / "results.json").write_text("")
    code, result, _ = harvest()
    assert (code, result["failed"]) == (0, [])
    assert {each["name"]: each["reason"] for each in result["left_out"]} == {
        "dead": "s3://dead/trajs is gone or private (NoSuchBucket)",
        "empty": "nothing where its trajectories should be",
        "github": "trajectories are at https://github.com/org/repo, which is not an S3 bucket",
        "no bucket": "s3:// is not a valid S3 address",
        "no assets": "no trajs folder, and metadata.yaml has no address in assets.trajs",
        "no metadata": "no trajs folder and no metadata.yaml",
        "bad yaml": "metadata.yaml is not valid YAML (line 2)",
        "python": "metadata.yaml is not valid YAML (line 1)",
        "count": "results.json has no list of resolved ids",
        "no results": "no results/results.json",
        "bad json": "results.json is not valid JSON: Expecting value: line 1 column 1 (char 0)",
    }
    assert study(tmp_path / "table.csv", "--json")[1]["left_out"] == result["left_out"]


def test_a_passing_failure_is_partial_and_no_request_is_signed(submit, harvest, refusing_server):
    endpoint, requests = refusing_server
    submit("busy", metadata="assets: {trajs: s3://503-SlowDown/trajs}")
    submit("private", metadata="assets: {trajs: s3://403-AccessDenied/trajs}")
    code, result, rows = harvest("--endpoint", endpoint)
    assert (code, result["failed"]) == (3, ["busy"])
    assert rows["busy"][-1].startswith("could not be read, so harvest again: ")
    assert rows["private"][-1] == "s3://403-AccessDenied/trajs is gone or private (AccessDenied)"
    assert [request["Authorization"] for request in requests] == [None] * 5


def test_a_list_of_instances_replaces_the_default(submit, harvest, tmp_path):
    submit("one", size=10)
    (listed := tmp_path / "ids.txt").write_text("\r\n".join(["instance_id", *IDS[1:], "x", "y"]))
    _, result, rows = harvest("--instances", listed)
    assert rows["one"] == ["1", "11", "10", "100", "9", "90", ""]
    assert result["instances_from"] == str(listed)
    assert "not counting 1 resolved id" in result["warnings"][0]


def test_the_summary_says_where_the_ids_came_from(submit, study, tmp_path):
    submit("one", size=1)
    _, out, _ = study("harvest", tmp_path, "--out", tmp_path / "table.csv")
    assert "10 instance ids, from the lists in every results.json." in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out t.csv --split lite", "Choose one with --split: verified."),
        ("--out absent/t.csv", "Name a file in a folder that exists."),
        ("--out=-", "Name a file in a folder that exists."),
        ("--out pipe", "Name a file in a folder that exists."),
        ("--out ids.json", "does not end in .csv, so it is left alone."),
        ("--out t.csv --instances ids.json/x", "does not exist."),
        ("--out t.csv --endpoint 127.0.0.1", "is not an http:// or https:// address."),
        ("--out t.csv --instances ids.json", "line 1: '[\"a\"]' is not one instance id."),
    ],
)
def test_wrong_requests(submit, study, tmp_path, monkeypatch, options, message):
    submit("one", size=1)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.json").write_text('["a"]')
    os.mkfifo(tmp_path / "pipe")
    code, _, err = study("harvest", ".", *options.split())
    assert (code, message in err) == (2, True)
