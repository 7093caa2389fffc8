import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import conninfo_to_dict
from support.scans import scan_here

from agentfootprint import UsageError, scan, take_baseline
from agentfootprint.core.masking import mask_command, mask_message, mask_secrets
from agentfootprint.core.operands import Kind, local_path, parse_operand, remote_address
from agentfootprint.sources.servers.postgres.address import parse_address, sibling_name

ADDRESSES = {
    "postgresql://ann:hunter2@db/app": Kind.POSTGRES,
    "POSTGRES://ann@corp:hunter2@db/app": Kind.POSTGRES,
    "postgresql+psycopg://ann:a@b/c?d#e hunter2@db/app": Kind.POSTGRES,
    "postgresql:///app?host=/run&password=hunter2&port=1": Kind.POSTGRES,
    "host=db password = 'a hunter2' dbname=app": Kind.POSTGRES,
    "s3://key:a/hunter2@bucket/prefix": Kind.BUCKET,
    "az://container/blob?sv=1&sig=hunter2": Kind.BUCKET,
    "https://host/key?X-Amz-Credential=hunter2&X-Amz-Signature=hunter2": Kind.WEB,
    "https://hunter2@host/repository": Kind.WEB,
    "tls://ann:hunter2@host:8786": Kind.SCHEDULER,
    "redis://:hunter2@host": Kind.SERVER,
    "mongodb+srv://ann:hunter2@host/app": Kind.SERVER,
    "oracle://ann:hunter2@host": Kind.UNKNOWN,
    "jdbc:postgresql://db/app?password=hunter2": Kind.UNKNOWN,
}


@pytest.mark.parametrize(("text", "kind"), ADDRESSES.items())
def test_an_address_is_recognised_and_never_shows_its_secret(text, kind):
    operand = parse_operand(text)
    assert (operand.kind, operand.reveal()) == (kind, text)
    assert "hunter2" not in f"{operand} {operand!r} {[operand]}"
    assert pickle.loads(pickle.dumps(operand)) == operand


@pytest.mark.parametrize("spell", [str, Path])
@pytest.mark.parametrize("text", ADDRESSES)
def test_an_address_is_refused_where_a_path_is_needed(text, spell):
    with pytest.raises(UsageError, match="--inputs must be a local path") as refusal:
        local_path(spell(text), "--inputs")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("function", [scan, take_baseline])
def test_the_api_refuses_an_address_that_went_through_path(function):
    with pytest.raises(UsageError, match="address") as refusal:
        function(Path("postgresql://ann:hunter2@db/app"))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("option", ["inputs", "requests", "artifacts"])
def test_a_scans_options_refuse_an_address(option, tmp_path):
    with pytest.raises(UsageError, match="must be a local path") as refusal:
        scan_here(tmp_path, **{option: "postgresql://ann:hunter2@db/app"})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "text", ["store", "C://store", "12:30/log", "host=web1/day=2", "a/b://c", "password=x", "x1:/y"]
)
def test_an_odd_path_is_still_a_path(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("password=x").mkdir()
    Path("x1:").mkdir()
    assert parse_operand(text).kind is Kind.PATH
    assert local_path(text, "It") == Path(text)


def test_a_path_is_refused_where_an_address_is_needed():
    with pytest.raises(UsageError, match="--to must be a PostgreSQL address, but a is a local"):
        remote_address("a", "--to", Kind.POSTGRES)


@given(st.text(min_size=1))
def test_any_password_is_hidden_whole(password):
    url = f"postgresql://ann:{password}@db/app"
    assert mask_secrets(url).startswith("postgresql://ann:***")
    assert mask_secrets(url) in ("postgresql://ann:***@db/app", "postgresql://ann:***")


def test_a_command_keeps_all_but_its_secrets():
    words = {
        "PGPASSWORD=hunter2": "PGPASSWORD=***",
        "--db=postgresql://ann:a hunter2@db/app": "--db=postgresql://ann:***@db/app",
        "psql postgresql://ann:hunter2@db && mail a@b": "psql postgresql://ann:***@db && mail a@b",
        "ann:hunter2@db/app": "ann:***@db/app",
        "--api-key": "--api-key",
        "hunter2": "***",
    }
    harmless = ["--max-tokens=9", "--password-file", "f", "postgresql://ann@db:1/a", "s3://b/c:d@e"]
    assert mask_command([*words, *harmless]) == [*words.values(), *harmless]


def test_a_message_that_quotes_an_argument_is_masked():
    url = "postgresql://ann:a hunter2@db/app"
    masked = mask_message(f"No {Path(url)}, nor {url!r}.", ["scan", f"--inputs={url}"])
    assert masked == "No postgresql://ann:***@db/app, nor 'postgresql://ann:***@db/app'."


@pytest.mark.parametrize(
    "text",
    [
        "postgresql:///db?host=/socket&port=5433&options=-c%20search_path%3Da&password=hunter2",
        "postgresql://ann:hunter2@[::1]:5,other:6/db?sslmode=require&sslpassword=hunter2",
        "postgresql://%2Fsocket/db?pass%77ord=hunter2",
        "host=/socket port=5433 dbname='my db' options='-c a=b' user=a@b password=hunter2",
        "host=db port=5433 password=hunter2",
    ],
)
def test_a_databases_name_keeps_every_setting_but_the_secrets(text):
    address = parse_address(text)
    public = {key: value for key, value in conninfo_to_dict(text).items() if value != "hunter2"}
    assert conninfo_to_dict(address.name) == public
    assert "hunter2" not in f"{address} {address!r}"
    assert parse_address(address.name).name == address.name


def test_a_sibling_database_is_on_the_same_server():
    name = sibling_name("postgresql:///db?host=/socket&port=5433", "_compact")
    assert name == "postgresql:///db_compact?host=/socket&port=5433"


def test_a_baseline_takes_one_path_as_well_as_several(tmp_path):
    (tmp_path / "old.txt").write_text("old")
    assert take_baseline(str(tmp_path)) == take_baseline([tmp_path]) != take_baseline([])


def test_a_scan_takes_one_artifact_and_one_dimension(tmp_path):
    (tmp_path / "answer.txt").write_text("answer")
    (tmp_path / "log.txt").write_text("log")
    found = scan_here(tmp_path, artifacts=str(tmp_path / "answer.txt"), by="file")
    assert found.bytes.residue == len("log")
    assert [row.name for row in found.breakdown] == ["answer.txt", "log.txt"]


def test_a_file_that_goes_while_a_baseline_is_taken_is_left_out(tmp_path, monkeypatch):
    (tmp_path / "kept").write_text("kept")
    (tmp_path / "fleeting").write_text("fleeting")
    lstat = os.lstat

    def delete_first(path):
        if str(path).endswith("fleeting"):
            Path(path).unlink()
        return lstat(path)

    monkeypatch.setattr(os, "lstat", delete_first)
    with ThreadPoolExecutor(1) as here:
        assert take_baseline(tmp_path, executor=here) == take_baseline(tmp_path, executor=here)
