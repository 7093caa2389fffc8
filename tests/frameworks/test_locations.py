import pytest

from agentfootprint.frameworks.locations import candidate_locations, known_stores
from agentfootprint.frameworks.profile import Location, Profile
from agentfootprint.frameworks.recognise import profiles

IN_HOME = [
    ".claude/projects/",
    ".claude/debug/",
    ".codex/sessions/",
    ".codex/archived_sessions/",
    ".codex/logs_2.sqlite",
    ".gemini/tmp/",
    ".local/share/opencode/",
    ".config/Cursor/User/globalStorage/state.vscdb",
    ".config/Code/User/globalStorage/saoudrizwan.claude-dev/",
    ".config/VSCodium/User/globalStorage/saoudrizwan.claude-dev/",
    ".cline/data/",
    ".openhands/",
    ".deepagents/.state/sessions.db",
    ".strands/sessions/",
    ".letta/transcripts/",
]
IN_PROJECT = [
    ".langgraph_api/",
    ".checkpoints/",
    ".adk/session.db",
    "bot/.adk/session.db",
    "trajectories/",
    ".strands/",
]


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            (root / name).mkdir()
        else:
            (root / name).touch()
    return sorted(root / name for name in names)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home [1]"  # A root is never taken for a glob.


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


def test_every_store_is_found_and_nothing_else(home, project):
    expected = make(home, *IN_HOME) + make(project, *IN_PROJECT)
    make(home, ".codex/auth.json", ".codex/logs_2.sqlite-wal", ".claude/settings.json")
    make(project, "src/", "notes.db")
    assert known_stores(home, project, {}, "linux") == expected


def test_candidates_need_not_exist(home, project):
    candidates = candidate_locations(home, project, {}, "linux")
    assert {(home, ".gemini/tmp"), (project, ".langgraph_api")} <= set(candidates)
    assert known_stores(home, project, {}, "linux") == []


def test_overrides_replace_the_default(home, project, tmp_path):
    make(home, ".claude/projects/", ".codex/sessions/", ".local/share/opencode/")
    expected = make(tmp_path, "far/projects/") + make(home, "work/sessions/")
    expected += make(project, "data/opencode/")
    environ = {
        "CLAUDE_CONFIG_DIR": str(tmp_path / "far"),
        "CODEX_HOME": "~/work",
        "XDG_DATA_HOME": "data",
    }
    assert known_stores(home, project, environ, "linux") == expected
    assert home / ".codex/sessions" in known_stores(home, project, {"CODEX_HOME": ""}, "linux")


@pytest.mark.parametrize(
    ("platform", "variable", "folder"),
    [
        ("linux", None, ".config"),
        ("linux", "XDG_CONFIG_HOME", "moved"),
        ("darwin", None, "Library/Application Support"),
        ("win32", None, "AppData/Roaming"),
        ("win32", "APPDATA", "moved"),
    ],
)
def test_the_application_folder(home, project, platform, variable, folder):
    store = "Cursor/User/globalStorage/state.vscdb"
    for other in (".config", "moved", "Library/Application Support", "AppData/Roaming"):
        make(home / other, store)
    environ = {variable: str(home / "moved")} if variable else {}
    assert known_stores(home, project, environ, platform) == [home / folder / store]


def test_no_store_is_given_twice(home, project):
    (outer,) = make(home, ".openhands/")
    make(outer, "sessions/")
    project.mkdir()
    (project / "trajectories").symlink_to(outer)
    (project / ".checkpoints").symlink_to(project / "gone")
    (project / ".langgraph_api").symlink_to(project / ".langgraph_api")
    assert known_stores(home, project, {"CODEX_HOME": str(outer)}, "linux") == [outer]


def test_a_variable_can_name_a_store_itself(home, project, tmp_path):
    (data,) = make(tmp_path, "data [1]/")
    make(data, "sessions/")
    (other,) = make(home, "cline/data/")
    environ = {"CLINE_DATA_DIR": str(data), "CLINE_DIR": "~/cline"}
    assert known_stores(home, project, environ, "linux") == [data, other]


def test_a_sidecar_comes_with_its_database_or_else_alone(home, project, monkeypatch):
    profile = Profile("acme", locations=(Location("~/.acme", ("*.db*",)),))
    monkeypatch.setitem(profiles(), "acme", profile)
    make(home, ".acme/a.db-wal", ".acme/a.db-shm")
    expected = make(home, ".acme/a.db", ".acme/b.db-wal")
    assert known_stores(home, project, {}, "linux") == expected
