import subprocess

import msgspec
import pytest
from support.files import digest_tree
from support.scans import scan_here

from agentfootprint import scan

COPIES = {
    "long-horizon/langgraph-200": 139_900,
    "long-horizon/autogen-200": 60_300,
    "long-horizon/infiagent-50": 250,
    "long-horizon/llamaindex-50": 1275,
    "long-horizon/agno-100": 200,
    "long-horizon/openai-agents-200": 200,
    "long-horizon/crewai-100": 100,
    "current/langgraph-50": 6275,
    "current/langgraph-delta-49": 74,
    "current/langgraph-encrypted-25": None,
    "current/langgraph-killed-25": 1575,
    "current/langgraph-killed-5": 65,
    "current/langgraph-postgres-dump-25": 1275,
    "current/agno-25": 50,
    "current/agno-full-history-25": 350,
    "current/pydantic-ai-25": 25,
    "current/google-adk-25": 25,
    "current/agent-framework-25": 50,
    "current/strands-25": 10,
}


@pytest.mark.parametrize(("name", "copies"), COPIES.items())
def test_copies_of_the_input(stores, name, copies):
    before = digest_tree(stores / name)
    found = scan(stores / name, inputs=stores / "tasks/long-horizon-25/corpus")
    assert found.complete
    assert found.echo.files == {"status.txt": copies}
    assert sum(msgspec.structs.astuple(found.channels)) == found.bytes.total
    assert digest_tree(stores / name) == before


@pytest.mark.parametrize(("name", "rounds"), [("killed-5", 5), ("killed-25", 25), ("50", 50)])
def test_a_resaved_history_has_four_distinct_messages_a_round(stores, name, rounds):
    findings = scan_here(stores / f"current/langgraph-{name}").findings
    (resaved,) = (each for each in findings if each.kind == "history-resaved")
    assert f"about {4 * rounds} are distinct" in resaved.evidence


def test_serialisation_hides_duplication_from_the_raw_level(stores):
    found = scan_here(stores / "file-qa/langgraph")
    assert found.bytes.total == 5_566_464
    assert found.duplication.raw < 1.2
    assert 10 < found.duplication.stream < 16
    assert 24 < found.duplication.content < 32


@pytest.mark.parametrize(
    ("name", "channel"),
    [
        ("langgraph", "state"),
        ("autogen", "debug"),
        ("infiagent", "conversation"),
        ("agno", "conversation"),
        ("llamaindex", "state"),
        ("openai-agents", "conversation"),
        ("crewai", "conversation"),
    ],
)
def test_the_papers_frameworks_are_recognised(stores, name, channel):
    found = scan_here(stores / "file-qa" / name)
    channels = msgspec.structs.asdict(found.channels)
    assert found.tools == [name]
    assert max(channels, key=channels.get) == channel
    assert channels["other"] - found.bytes.free < 0.1 * found.bytes.total


def test_compressibility_agrees_with_the_zstd_command(stores):
    (database,) = (stores / "file-qa/langgraph").iterdir()
    packed = subprocess.run(
        ["zstd", "-19", "--long=27", "-c", database], capture_output=True
    ).stdout
    ratio = scan_here(database, level=19).compressibility.ratio
    assert ratio == pytest.approx(database.stat().st_size / len(packed), rel=0.05)
