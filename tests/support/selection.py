"""A pytest plug-in that divides the tests into the quick and the slow.

A quick test needs only the checkout and its Python packages. A test is slow if it uses one of
`SLOW_FIXTURES`, or is marked `@pytest.mark.slow` because it installs packages or takes seconds.

    pytest                   the quick tests
    pytest --all             every test
    pytest -m slow           the slow tests
    pytest FILE::NAME        that test, quick or slow; so does `-k NAME`
"""

import pytest

# These need a server, a browser or the sample data in ../shared.
SLOW_FIXTURES = {
    "browser",
    "cluster",
    "cluster_of_two",
    "mongo_server",
    "postgres_programs",
    "public",
    "stores",
    "swebench_table",
}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Run the slow tests too.")


def is_quick_run(config):
    option = config.option
    names_a_test = any("::" in argument for argument in config.args)
    return not (option.all or option.markexpr or option.keyword or names_a_test)


@pytest.hookimpl(tryfirst=True)  # Before `-m` reads the markers.
def pytest_collection_modifyitems(config, items):
    for test in items:
        if SLOW_FIXTURES.intersection(test.fixturenames):
            test.add_marker(pytest.mark.slow)
    if is_quick_run(config):
        slow = [test for test in items if test.get_closest_marker("slow")]
        items[:] = [test for test in items if not test.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)


def pytest_terminal_summary(terminalreporter, config):
    if is_quick_run(config):
        terminalreporter.write_line("Slow tests were left out. Add --all to run them too.")


@pytest.fixture(autouse=True)
def no_slow_fixtures_in_a_quick_test(request):
    """Catches a slow fixture that is asked for while a test runs, which collection cannot see."""
    yield
    used = SLOW_FIXTURES.intersection(request.fixturenames)
    if used and not request.node.get_closest_marker("slow"):
        pytest.fail(f"This test uses {', '.join(used)}. Mark it with @pytest.mark.slow.")


@pytest.fixture(scope="session", autouse=True)
def no_installs_in_a_quick_run(pytestconfig, tmp_path_factory):
    """A quick test that needs a framework's environment fails, even where one is cached."""
    with pytest.MonkeyPatch.context() as patch:
        if is_quick_run(pytestconfig):
            patch.setenv("AGENTFOOTPRINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
            patch.setenv("UV_OFFLINE", "1")
            patch.setenv("UV_NO_CACHE", "1")
        yield
