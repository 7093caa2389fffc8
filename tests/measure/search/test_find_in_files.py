import base64
import gzip
import json
import random
import unicodedata
import zipfile

import pytest
from msgspec.structs import replace
from support.files import digest_tree
from support.known_stores import CASES

from agentfootprint import UsageError, find
from agentfootprint.cli.find import find_command
from agentfootprint.measure.search import patterns
from agentfootprint.shrink.finding import api
from agentfootprint.sources.records import BATCH_BYTES

KEY = "ghp_" + "aB3dE6gH9jK2" * 3


def here(store, **query):
    return find(store, isolate=False, jobs=1, **query)


def lines(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("name", CASES)
def test_a_word_is_counted_once_for_each_copy_in_a_known_store(known, name):
    case = known / name
    document = (case / "inputs" / "document.txt").read_text(encoding="utf-8")
    copies = json.loads((case / "expected.json").read_text())["copies"]
    # One that JSON must escape, and far enough in that no torn line has it.
    word = next(w for w in document[500:].split()[1:] if not w.isascii() and len(w) > 8)
    before = digest_tree(case / "store")

    found = here(case / "store", text=word)

    assert found.complete
    assert sum(match.count for match in found.matches if match.area == "content") == copies
    if name == "sqlite_deleted_rows":
        assert found.count == (case / "store" / "state.db").read_bytes().count(word.encode()) > 25
    assert digest_tree(case / "store") == before


def test_each_session_has_its_own_count_and_texts(tmp_path):
    store = lines(
        tmp_path / "log.jsonl",
        {"session_id": "a", "text": "Ada and Ada"},
        {"session_id": "b", "text": json.dumps({"Grace": 1})},
        {"session_id": "c", "text": "nobody"},
    )
    found = here(store, text=["Ada", "Grace", "Alan"])
    assert [(m.place, m.session, m.count, m.texts, m.excerpts) for m in found.matches] == [
        (str(store), "a", 2, [0], []),
        (str(store), "b", 1, [1], []),
    ]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"text": '"role": "user"'}, 1),
        ({"text": "5550123"}, 1),
        ({"text": base64.b64encode(b"a token that happens to be readable").decode()}, 1),
        ({"text": "to be readable"}, 1),
        ({"text": "zoë straße"}, 0),
        ({"text": "ZOË STRASSE", "ignore_case": True}, 1),
        ({"text": "USER", "ignore_case": True}, 1),
        ({"text": unicodedata.normalize("NFD", "Zoë")}, 1),
        ({"text": "Straße\nBerlin"}, 1),
        ({"regex": r"^Berlin$"}, 1),
        ({"regex": r"zo\w\b", "ignore_case": True}, 1),
    ],
)
def test_text_is_found_as_it_reads_and_as_it_is_stored(tmp_path, query, count):
    token = base64.b64encode(b"a token that happens to be readable").decode()
    record = {"role": "user", "phone": 5550123, "token": token, "to": "Zoë Straße\nBerlin"}
    assert here(lines(tmp_path / "log.jsonl", record), **query).count == count


def test_escaped_text_is_found_in_a_torn_line(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"a": 1}\n' + json.dumps({"a": 'Zoë "Z" and'})[:-4])
    assert here(tmp_path, text='Zoë "Z"').count == 1


def test_names_of_files_and_members_are_text(tmp_path):
    (tmp_path / "Ada.txt").touch()
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("Ada/notes.txt", "Nothing.")
    assert [(m.file, m.area, m.count) for m in here(tmp_path, text="Ada").matches] == [
        ("Ada.txt", "name", 1),
        ("all.zip", "content", 1),
    ]


@pytest.mark.parametrize("query", [{"text": "one\ntwo"}, {"regex": r"one\stwo"}])
def test_text_is_found_across_tasks(tmp_path, monkeypatch, query):
    monkeypatch.setattr(api, "SETTINGS", replace(api.SETTINGS, part_bytes=100))
    (tmp_path / "notes.txt").write_bytes(b"two and one\n" * 100)
    assert here(tmp_path, **query).count == 99


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_is_found_across_blocks(tmp_path, pack):
    (tmp_path / "data.bin").write_bytes(
        pack(b"\x01" * (BATCH_BYTES - 3) + b"marker" + b"\x01" * 99)
    )
    assert here(tmp_path, text="marker").count == 1


def test_a_providers_signature_is_no_gap(tmp_path):
    token = base64.b64encode(b"\x01" + random.Random(1).randbytes(3000)).decode()
    lines(tmp_path / "log.jsonl", {"type": "thinking", "thinking": "Ada", "signature": token})
    assert here(tmp_path, text="Lovelace").complete


def test_what_cannot_be_searched_is_named(tmp_path, capsys):
    secret = base64.b64encode(b"\x01" + random.Random(1).randbytes(3000)).decode()
    lines(tmp_path / "log.jsonl", {"sealed": secret, "text": "Ada Lovelace"})
    (tmp_path / "cut.gz").write_bytes(gzip.compress(secret.encode() + b" .")[:-900])
    (tmp_path / ".env").write_text("NAME=Ada Lovelace")
    found = here(tmp_path, text="Ada Lovelace")
    assert found.count == 1
    assert {(each.place, each.reason) for each in found.unsearched} >= {
        (f"{tmp_path}/.env", "credential"),
        (f"{tmp_path}/cut.gz", "damaged"),
        (f"{tmp_path}/log.jsonl", "unknown"),
    }
    assert find_command(str(tmp_path), text=["Grace Hopper"]) == 3
    assert "No match in what could be searched." in capsys.readouterr().out


def test_the_command_shows_text_only_when_asked_and_keeps_it_harmless(tmp_path, capsys):
    store = str(lines(tmp_path / f"{KEY}.jsonl", {"text": f"\x1b[2J the key is {KEY}"}))
    assert find_command(store, text=["Ada"]) == 1
    assert find_command(store, credentials=True) == 0
    plain = capsys.readouterr().out
    assert "(GitHub token)" in plain
    assert "the key is" not in plain
    assert find_command(store, text=["key is"], show_content=True) == 0
    shown = capsys.readouterr().out
    assert r"\x1b[2J the key is ****" in shown
    assert KEY[4:12] not in plain + shown


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "Say what to find"),
        ({"text": "a", "regex": "a"}, "Say what to find"),
        ({"text": ""}, "text to find is empty"),
        ({"regex": ""}, "is empty"),
        ({"regex": "(a{1000}b){1000}"}, "over 100,000 repetitions"),
        ({"regex": "a*"}, "matches empty text"),
        ({"regex": "(a"}, "not valid: missing \\)"),
        ({"credentials": True, "ignore_case": True}, "goes with"),
    ],
)
def test_a_bad_query_is_refused(tmp_path, query, message):
    with pytest.raises(UsageError, match=message):
        here(tmp_path, **query)


def test_a_regex_that_backtracks_for_ever_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "_FIRST_SECONDS", 0.05)
    lines(tmp_path / "log.jsonl", *({"text": "a" * (60 + n) + " !"} for n in range(20)))
    (gap,) = here(tmp_path, regex=r"^(a|aa)+$").unsearched
    assert (gap.reason, gap.why) == ("limit", "the regular expression takes too long on a value")
