"""`agentfootprint bench`."""

import signal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from agentfootprint.core.errors import Exit

_POSITIVE = Parameter(validator=validators.Number(gt=0))


def bench(
    *,
    suite: str = "file-qa",
    framework: list[str] | None = None,
    tasks: Annotated[int, _POSITIVE] = 1,
    pins: str = "paper",
    seed: int = 0,
    out: Path = Path("footprint-results"),
    timeout: Annotated[float, _POSITIVE] = 600,
    jobs: Annotated[int | None, _POSITIVE] = None,
    json: bool = False,
) -> int:
    """Run real agent frameworks on the same tasks, and measure what each one stores.

    The model is scripted, so no API key is needed.

    Parameters
    ----------
    suite
        The kind of task.
    framework
        A framework to run; repeat for several. By default, the paper's eight.
    tasks
        How many tasks each framework runs.
    pins
        Which versions of the frameworks to install.
    seed
        What the tasks are generated from.
    out
        The folder for results, stores and logs.
    timeout
        The seconds that a trial's set-up, and then its run, may take.
    jobs
        How many trials run at once. By default, one for each core.
    json
        Print the results as one JSON document.
    """
    from agentfootprint.bench.matrix import Plan, run_benchmark
    from agentfootprint.core.executors import core_count
    from agentfootprint.report.bench_progress import show_progress
    from agentfootprint.report.bench_table import print_benchmark, print_problems
    from agentfootprint.report.terminal import make_console, print_json

    plan = Plan(
        suite=suite,
        frameworks=framework or [],
        tasks=tasks,
        pins=pins,
        seed=seed,
        out=out,
        timeout=timeout,
        jobs=jobs or core_count(),
    )
    # Told to stop, clear up as after Ctrl-C: trials are in sessions of their own and hear nothing.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    errors = make_console(stderr=True)
    with show_progress(errors) as observer:
        result = run_benchmark(plan, observer)

    if json:
        print_json(result)
    else:
        print_benchmark(make_console(), result)
    print_problems(errors, result)
    return Exit.PARTIAL if result.failed else Exit.DONE
