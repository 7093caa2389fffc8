"""`agentfootprint bench`."""

import math
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from agentfootprint.cli.notices import with_verbose
from agentfootprint.core.errors import Exit, UsageError
from agentfootprint.core.units import parse_duration

if TYPE_CHECKING:
    from agentfootprint.bench.results import Prices
    from agentfootprint.model.upstream import Temperature

_POSITIVE = Parameter(validator=validators.Number(gt=0))


@with_verbose
def bench(
    *,
    paper: bool = False,
    suite: list[str] | None = None,
    task_dir: list[Path] | None = None,
    framework: list[str] | None = None,
    adapter: list[str] | None = None,
    tasks: Annotated[int | None, _POSITIVE] = None,
    horizons: str | None = None,
    repeats: Annotated[int | None, _POSITIVE] = None,
    pins: str = "paper",
    seed: int = 0,
    model: str | None = None,
    base_url: str | None = None,
    key_variable: str | None = None,
    temperature: str | None = None,
    price_input: float | None = None,
    price_output: float | None = None,
    price_cached_input: float | None = None,
    price_cache_write: float | None = None,
    sandbox: Literal["process", "bubblewrap", "container"] = "process",
    allow_network: bool = False,
    postgres: str | None = None,
    out: Path = Path("footprint-results"),
    compact: bool = False,
    drop_stores: bool = False,
    rerun: bool = False,
    timeout: str | None = None,
    jobs: Annotated[int | None, _POSITIVE] = None,
    scheduler: str | None = None,
    html: Path | None = None,
    no_html: bool = False,
    json: bool = False,
) -> int:
    """Run real agent frameworks on the same tasks, and measure what each one stores.

    The model is scripted unless you name one, so no API key is needed. After an interruption, the
    same command finishes what is missing.

    Parameters
    ----------
    paper
        Run all the paper's experiments at its sizes, and set each of its claims beside our figure.
        --framework, --suite and --tasks narrow it. Stores are dropped.
    suite
        file-qa (the default), long-horizon, write, edit, data, explore, fixed-trace, shared-store,
        shared-session, resume, fork-compact, or all. Repeat the flag, or use commas, for several.
    task_dir
        Your own task, as corpus/ and questions.json, or a folder of them. Repeat the flag for
        several.
    framework
        A framework, FRAMEWORK:VARIANT, or a coding agent. Add ==VERSION for any release of it.
        Repeat the flag, or use commas, for several. By default, all frameworks that have the pins.
    adapter
        The command of your own agent, in the paper's adapter protocol. Repeat the flag for several.
    tasks
        How many tasks to generate for each suite. By default, 1, or with --paper the paper's.
    horizons
        The numbers of rounds for long-horizon. By default, 25,50,100,200.
    repeats
        How many times to run each task. By default, 1, or 3 with --paper and a real model.
    pins
        Which versions of the frameworks to install: paper or current.
    seed
        What the tasks are generated from.
    model
        A real model, by its provider's name for it.
    base_url
        The provider's address.
    key_variable
        The environment variable that holds the provider's key.
    temperature
        The real model's temperature, or none to send none, as reasoning models require. By
        default, what the agent sends, which is 0 for the built-in frameworks.
    price_input
        The price of a million input tokens.
    price_output
        The price of a million output tokens, reasoning included.
    price_cached_input
        The price of a million input tokens read from the provider's cache. By default,
        --price-input.
    price_cache_write
        The price of a million input tokens written to that cache. By default, --price-input.
    sandbox
        What a trial runs in.
    allow_network
        Run coding agents on this machine's network, and not in a namespace where they reach only
        the model. It is for systems that cannot make one.
    postgres
        The URL of a server for variants that store in PostgreSQL. By default, one is started.
    out
        The folder for results, stores and logs.
    compact
        Also archive each store, and check reconstructability and resume after a restore.
    drop_stores
        Delete each store, and its recorded requests, once it is measured.
    rerun
        Run every trial again, even if its result is already there.
    timeout
        How long a trial's set-up, and then each run, may take; for a coding agent, each turn. A
        bare number is seconds. By default, 10min, or 2h with --paper.
    jobs
        How many trials run at once. By default, one for each core, or each thread of a cluster.
    scheduler
        Run the trials on the Dask cluster at this address.
    html
        Where to write the page. By default, report.html in the results folder.
    no_html
        Write no page.
    json
        Print the results as one JSON document.
    """
    from agentfootprint.bench.folders import PAGE_FILE
    from agentfootprint.bench.matrix import run_benchmark
    from agentfootprint.bench.paper import experiments
    from agentfootprint.bench.plan import BenchPlan
    from agentfootprint.bench.spec import Conditions
    from agentfootprint.model.upstream import Upstream
    from agentfootprint.report.output import check_page, save_page
    from agentfootprint.report.terminal.bench import print_benchmark, print_problems
    from agentfootprint.report.terminal.bench_progress import show_bench_progress
    from agentfootprint.report.terminal.console import make_console, print_json

    if (model is None) != (base_url is None) or (key_variable and base_url is None):
        raise UsageError("A real model needs both --model and --base-url.")
    if temperature is not None and model is None:
        raise UsageError("--temperature is for a real model. Name one with --model.")
    scope = None
    if paper:
        if task_dir or adapter or horizons is not None or pins != experiments.PINS:
            raise UsageError(
                "--paper runs the paper's own tasks, frameworks and versions, so it takes no "
                "--task-dir, --adapter, --horizons or --pins."
            )
        scope = experiments.PaperScope(
            frameworks=_split_names(framework),
            suites=[] if suite == ["all"] else _split_names(suite),
            tasks=tasks,
            repeats=repeats,
        )
    if timeout is None:
        timeout = experiments.TIMEOUT if paper else "10min"
    if html and no_html:
        raise UsageError("Give --html or --no-html, not both.")
    page = None if no_html else html or out / PAGE_FILE
    check_page(page)
    prices = _read_prices(price_input, price_output, price_cached_input, price_cache_write)
    upstream = None
    if base_url is not None:
        upstream = Upstream(model, base_url, key_variable, _read_temperature(temperature))
    plan = BenchPlan(
        conditions=Conditions(
            out=out.resolve(),
            seed=seed,
            timeout=_read_timeout(timeout),
            upstream=upstream,
            isolation=sandbox,
            allow_network=allow_network,
            postgres=postgres,
            drop_stores=drop_stores or paper,
            sensitivity=paper,
            compact=compact,
            command=("agentfootprint", *sys.argv[1:]),
        ),
        suites=_split_names(suite),
        task_folders=task_dir or [],
        frameworks=_split_names(framework),
        adapters=adapter or [],
        pins=pins,
        tasks=tasks or 1,
        horizons=[] if horizons is None else _read_horizons(horizons),
        repeats=repeats or 1,
        prices=prices,
        jobs=jobs,
        scheduler=scheduler,
        rerun=rerun,
        paper=scope,
    )
    # Clear up on SIGTERM as on Ctrl-C. Trials run in sessions of their own, and get no signal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stderr = make_console(stderr=True)
    with show_bench_progress(stderr) as observer:
        result = run_benchmark(plan, observer)

    if json:
        print_json(result)
    else:
        print_benchmark(make_console(), result)
    print_problems(stderr, result)
    save_page(result, page)
    return Exit.PARTIAL if result.failed else Exit.DONE


def _split_names(given: list[str] | None) -> list[str]:
    """The names given to a flag, which may be repeated or list several with commas."""
    return [name.strip() for names in given or () for name in names.split(",")]


def _read_horizons(text: str) -> list[int]:
    words = _split_names([text])
    if not all(word.isdecimal() and int(word) > 0 for word in words):
        raise UsageError(f"--horizons takes numbers of rounds, as in 25,50,100, not {text!r}.")
    return list(map(int, words))


def _read_timeout(text: str) -> float:
    if seconds := parse_duration(text, bare_unit="s").total_seconds():
        return seconds
    raise UsageError("--timeout must be more than zero.")


def _read_temperature(text: str | None) -> "Temperature | None":
    if text is None:
        return None
    if text.strip().lower() == "none":
        return "none"
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise UsageError(f"--temperature takes a number such as 0.7, or none, not {text!r}.")


def _read_prices(
    of_input: float | None, of_output: float | None, *of_cache: float | None
) -> "Prices | None":
    from agentfootprint.bench.results import Prices

    given = [price for price in (of_input, of_output, *of_cache) if price is not None]
    if not given:
        return None
    if of_input is None or of_output is None:
        raise UsageError("A cost needs both --price-input and --price-output.")
    if not all(0 <= price < math.inf for price in given):
        raise UsageError("Each price must be a number, zero or more.")
    return Prices(of_input, of_output, *of_cache)
