"""Makes the small real store of a coding agent that the quick tests read.

    PYTHONPATH=tests uv run python -m support.make_small_store AGENT [--keep PHRASE]...

The agent plays fork-compact on tiny files. Its home and its recorded requests are made neutral,
checked to verify as they did before, and saved in tests/frameworks/coding_agents/stores.
"""

import argparse
import json
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from random import Random

from agentfootprint import scan
from agentfootprint.bench.environments import environments_folder
from agentfootprint.bench.tasks.suites import fork_compact
from agentfootprint.frameworks.caches import is_tool_cache
from agentfootprint.measure.conversations.last_reply import last_reply_file, save_last_reply
from agentfootprint.sources.files.tree import Folder
from agentfootprint.sources.inventory import take_inventory
from support.coding_agents import AGENTS, SMALL_STORES, RealRun, run_agent
from support.neutral_store import Neutraliser

MOST_BYTES = 150_000
FILE_BYTES = 1500
SHORTEST_NAME = 6  # A shorter one would be found in other words.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("agent", choices=AGENTS)
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="PHRASE",
        help="Three or more words of the agent's that its reader goes by.",
    )
    given = parser.parse_args()
    tempfile.tempdir = "/tmp"  # The agent writes the path that it ran at, which names nobody there.
    task = fork_compact.make_task("small", Random(0), FILE_BYTES)
    ours = [
        *(file.decode() for file in task.corpus.values()),
        *(q.question for q in task.questions),
    ]
    neutraliser = Neutraliser([*ours, *given.keep], names_of_this_machine())

    with tempfile.TemporaryDirectory() as name:
        run, store = run_agent(given.agent, task, Path(name, "out")), Path(name, "store")
        copy_neutral(run, store, neutraliser)
        packed = pack(store, Path(name, f"{given.agent}.tar.xz"))
        before = run.result.footprint.reconstructability
        after = scan(store / "home", requests=store / "requests.jsonl", jobs=1).reconstructability
        if after.score != before.score:
            sys.exit(f"Filler changed R. Does the reader need --keep?\n{before}\n{after}")
        if (size := packed.stat().st_size) > MOST_BYTES:
            sys.exit(f"The store takes {size:,} bytes, and may take {MOST_BYTES:,}.")
        SMALL_STORES.mkdir(exist_ok=True)
        print(f"{shutil.copy(packed, SMALL_STORES)}: {size:,} bytes, R = {after.score}")


def names_of_this_machine() -> dict[str, str]:
    """Each with a neutral name of the same length."""
    folders = (environments_folder(), Path(__file__).parents[2], Path(sys.prefix))
    names = {str(folder): "/".ljust(len(str(folder)), "x") for folder in folders}
    others = (name for name in (platform.node(), platform.release()) if len(name) >= SHORTEST_NAME)
    return names | {name: "x" * len(name) for name in others}


def copy_neutral(run: RealRun, store: Path, neutraliser: Neutraliser) -> None:
    folder = run.spec.folder
    for file in take_inventory([Folder(run.home)], is_cache=is_tool_cache).files:
        copy = store / "home" / file.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.address, copy)
    requests = Path(shutil.copy(folder.requests, store))
    neutraliser.folder(store)
    reply = json.loads(neutraliser.value(last_reply_file(folder.requests).read_bytes()))["reply"]
    save_last_reply(requests, requests.read_bytes().splitlines()[-1], reply)


def pack(store: Path, target: Path) -> Path:
    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(target, "w:xz") as archive:
        for entry in sorted(store.iterdir()):
            archive.add(entry, entry.name, filter=without_owner)
    return target


if __name__ == "__main__":
    main()
