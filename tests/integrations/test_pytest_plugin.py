import pytest

pytest_plugins = ["pytester"]


@pytest.fixture
def run_tests(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Others' plug-ins import plenty.

    def run(source):
        pytester.makepyfile(source)
        return pytester.runpytest_subprocess("-p", "agentfootprint", "--strict-markers")

    return run


def test_a_run_that_does_not_use_it_imports_nothing_heavy(run_tests):
    run_tests("""
        import sys

        def test_first(): pass

        def test_modules():
            assert "agentfootprint.integrations.pytest_plugin" in sys.modules
            assert not {"numpy", "msgspec", "apsw", "rich"} & set(sys.modules)
    """).assert_outcomes(passed=2)


def test_the_marker(run_tests):
    result = run_tests("""
        import json, pathlib, pytest

        @pytest.fixture
        def corpus(tmp_path):
            (tmp_path / "corpus.txt").write_text("x" * 50_000)

        @pytest.mark.limit_footprint("5 kB", residue=0, artifacts="answer.txt")
        def test_set_up_is_not_counted(corpus, tmp_path):
            (tmp_path / "answer.txt").write_text("x" * 5000)

        @pytest.mark.limit_footprint("5 kB", duplication=3)
        def test_over(tmp_path):
            line = json.dumps({"text": " ".join(map(str, range(250)))})
            (tmp_path / "history.jsonl").write_text(f"{line}\\n" * 10)

        @pytest.mark.limit_footprint(10, paths="elsewhere.log")
        def test_without_any_fixture():
            pathlib.Path("elsewhere.log").write_text("x" * 700)

        @pytest.mark.limit_footprint(10, paths=["misspelt"])
        def test_missing_path(): pass

        @pytest.mark.limit_footprint("5 XB")
        def test_bad_size(): pass

        @pytest.mark.limit_footprint()
        def test_no_limit(): pass

        @pytest.mark.limit_footprint(max_bytes=10)
        def test_unknown_argument(): pass

        @pytest.mark.limit_footprint(10)
        def test_own_failure(): raise KeyError("its own")

        @pytest.mark.limit_footprint(10)
        def test_nothing_left(): pass
    """)
    result.assert_outcomes(passed=2, failed=7, warnings=1)
    result.stdout.fnmatch_lines(
        [
            "*FAIL  max-bytes: 9.02 kB, limit 5.00 kB",
            "*9.02 kB  history.jsonl",
            "*FAIL  max-duplication: 10.00×, limit 3.00×",
            "*10 copies of 889 B, most in history.jsonl › text",
            "*700 B  *elsewhere.log",
            "limit_footprint: *misspelt does not exist.",
            "limit_footprint: '5 XB' is not a size*",
            "limit_footprint: No limit was given*",
            "limit_footprint: its arguments do not fit limit_footprint(size, *",
            "*KeyError: 'its own'",
            "*Nothing was left in *",
        ]
    )


def test_the_fixture(run_tests):
    run_tests("""
        import sqlite3, subprocess, sys

        def test_watching(footprint, tmp_path, tmp_path_factory):
            other = tmp_path_factory.mktemp("other")
            (other / "old.txt").write_text("x" * 100)
            (tmp_path / "first.txt").write_text("x" * 20)
            footprint.watch(other, tmp_path / "first.txt")
            (other / "new.txt").write_text("x" * 3)
            assert footprint.measure().bytes.total == 23

        def test_an_open_database_keeps_its_lock(footprint, tmp_path):
            db = sqlite3.connect(tmp_path / "agent.db")
            db.executescript("CREATE TABLE t (a); BEGIN IMMEDIATE")
            assert footprint.measure().bytes.total == 8192
            code = "import sqlite3; sqlite3.connect('agent.db', 0).execute('BEGIN IMMEDIATE')"
            rival = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
            assert b"locked" in rival.stderr
    """).assert_outcomes(passed=2)
