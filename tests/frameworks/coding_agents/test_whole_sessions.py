"""Whatever part of a coding agent's store is named, its sessions are found whole or left."""

import shutil

import pytest
from support.coding_agents import small_store

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.parts import path_of

ROOTS = {
    "codex-branches": ".codex",
    "claude-code": ".claude",
    "gemini-cli-terminal": ".gemini",
    "opencode-branches": ".local/share/opencode",
    "opencode-1.1.34": ".local/share/opencode",
}
ID = "0a1b2c3d-0000-4000-8000-000000000000"


@pytest.fixture(autouse=True)
def nobody(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "nobody"))
    for name in ("CODEX_HOME", "CODEX_SQLITE_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def codex(tmp_path):
    return small_store("codex", tmp_path) / "home/.codex"


def by_id(*stores):
    catalog = find_sessions(*stores)
    assert catalog.warnings == []
    return {session.id: session for session in catalog.sessions}


def sizes(*stores):
    return {id: (each.bytes, each.kept_because) for id, each in by_id(*stores).items()}


def reasons(*stores):
    found = {session.kept_because for session in by_id(*stores).values()}
    assert found
    return found


def move_databases(root, folder):
    folder.mkdir()
    for database in root.glob("*.sqlite"):
        database.rename(folder / database.name)
    return folder


def write(path, text="{}\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("name", ROOTS)
def test_any_place_gives_the_whole_of_the_sessions_with_a_part_in_it(name, tmp_path):
    home = small_store(name, tmp_path) / "home"
    whole = by_id(home)
    paths = sorted({path_of(part) for session in whole.values() for part in session.parts})
    some = {paths[0], paths[len(paths) // 2], paths[-1]}
    for place in some | {at for path in some for at in path.parents if at.is_relative_to(home)}:
        assert {id: session.parts for id, session in by_id(place).items()} == {
            id: session.parts
            for id, session in whole.items()
            if any(path_of(part).is_relative_to(place) for part in session.parts)
        }


@pytest.mark.parametrize("name", ROOTS)
def test_neither_a_copys_name_nor_the_folders_above_it_matter(name, tmp_path):
    root = small_store(name, tmp_path) / "home" / ROOTS[name]
    copy = shutil.copytree(root, tmp_path / f"projects/app/{ID}/backup")
    assert sizes(copy) == sizes(root) != {}


def test_a_parent_is_kept_for_a_fork_that_was_not_named(tmp_path):
    root = small_store("codex-branches", tmp_path) / "home/.codex"
    (fork,) = by_id(root / "archived_sessions").values()
    kept = {id: why for id, (_, why) in sizes(root / "sessions").items() if why}
    assert kept == dict.fromkeys(fork.needs, f"session {fork.id} stays, and needs it") != {}


@pytest.mark.parametrize("by", ["variable", "config"])
def test_moved_databases_are_found_but_not_from_a_copy(by, codex, tmp_path, monkeypatch):
    expected = sizes(codex)
    databases = move_databases(codex, tmp_path / "databases")
    monkeypatch.setenv("CODEX_HOME", str(codex))
    if by == "variable":
        monkeypatch.setenv("CODEX_SQLITE_HOME", str(databases))
    else:
        (codex / "config.toml").write_text(f"sqlite_home = '{databases}'")
    for place in (codex.parent, codex, codex / "sessions", databases, databases / "state_5.sqlite"):
        assert sizes(place) == expected

    copy = shutil.copytree(codex, tmp_path / "copy/.codex")
    parts = [part for session in by_id(copy).values() for part in session.parts]
    assert parts and all(path_of(part).is_relative_to(copy) for part in parts)
    (why,) = reasons(copy)
    assert (f"are in {databases}" if by == "config" else "were not found") in why
    assert sizes(copy, shutil.copytree(databases, tmp_path / "copy/databases")) == expected


def test_rows_without_their_files_and_files_without_their_folder_are_left(codex, tmp_path):
    (why,) = reasons(move_databases(codex, tmp_path / "databases"))
    assert "name its .codex folder too" in why
    (why,) = reasons(shutil.copytree(next(codex.glob("sessions/*/*/*")), tmp_path / "downloads"))
    assert "outside a codex folder" in why


def test_a_folder_that_was_moved_behind_a_link(codex, tmp_path, monkeypatch):
    expected = sizes(codex)
    (tmp_path / "disk").mkdir()
    (codex / "sessions").symlink_to((codex / "sessions").rename(tmp_path / "disk/sessions"))
    (why,) = reasons(codex)
    assert "is a link" in why
    assert sizes(codex, codex / "sessions") == expected

    monkeypatch.setenv("CODEX_HOME", str(codex))
    assert sizes(codex) == sizes(codex / "sessions") == expected
    for place in (tmp_path / "disk", tmp_path / "disk/sessions"):
        with pytest.raises(UsageError, match=r"Name .*\.codex instead"):
            find_sessions(place)


def test_a_backup_beside_a_named_database_is_no_part_of_it(tmp_path):
    root = small_store("opencode", tmp_path) / "home/.local/share/opencode"
    expected = sizes(root)
    shutil.copy(root / "opencode.db", root / "opencode-backup.db")
    assert sizes(root / "opencode.db") == expected


def test_other_files_in_a_home_belong_to_no_session(tmp_path):
    home = small_store("claude-code", tmp_path) / "home"
    before = sizes(home)
    (project,) = home.glob(".claude/projects/*")
    for id in (ID, *before):
        for path in (
            home / f"app/tasks/{id}/input.json",
            home / f"projects/app/{id}.jsonl",
            home / f"training/rollout-{id}.jsonl",
            home / f".claude/skills/review/tasks/{id}.md",
            project / f"memory/todos/{id}.md",
        ):
            write(path)
    assert sizes(home) == before


@pytest.mark.parametrize("name", ROOTS)
def test_a_session_tells_its_directory(name, tmp_path):
    sessions = by_id(small_store(name, tmp_path) / "home").values()
    assert {each.metadata["directory"].rpartition("/")[2] for each in sessions} == {"workspace"}
