"""Where a result came from: the command, the time, and the code that made it."""

import json
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import agentfootprint
from agentfootprint.bench.results import Provenance
from agentfootprint.core.masking import MASK, mask_command
from agentfootprint.core.text import valid_text
from agentfootprint.measure.credentials.patterns import mask_credentials_in

_GIT_SECONDS = 10
_ADAPTER_FLAG = "--adapter"
# Results get published, so an adapter's settings are hidden on less evidence than a message's.
_PRIVATE_NAME = re.compile(r"key|auth|pass|secret|token|cookie|header", re.IGNORECASE)


def provenance_now(command: Sequence[str] | None, adapter_hash: str, task_hash: str) -> Provenance:
    """The provenance of a trial that starts now."""
    return Provenance(
        command=None if command is None else publishable(command),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=our_commit(),
        adapter_hash=adapter_hash,
        task_hash=task_hash,
    )


def publishable(command: Sequence[str]) -> tuple[str, ...]:
    """A command line with no password or key in it, nor in the adapters' commands within it."""
    words = []
    for previous, word in zip(("", *command), command, strict=False):
        flag, _, value = word.partition("=")
        if previous == _ADAPTER_FLAG:
            words.append(_publishable_adapter(word))
        elif flag == _ADAPTER_FLAG and value:
            words.append(f"{flag}={_publishable_adapter(value)}")
        else:
            words.append(mask_command([previous, word])[1])
    return tuple(mask_credentials_in(valid_text(word)) for word in words)


def _publishable_adapter(command_line: str) -> str:
    try:
        words = shlex.split(command_line)
    except ValueError:  # Windows has other rules for quotes.
        return MASK
    masked = mask_command(words)
    for at, word in enumerate(words):
        name, has_value, _ = word.partition("=")
        if not _PRIVATE_NAME.search(name):
            continue
        if has_value:
            masked[at] = f"{mask_command([name])[0]}={MASK}" if masked[at] != MASK else MASK
        elif name.startswith("-") and at + 1 < len(words):
            masked[at + 1] = MASK
    return command_line if masked == words else shlex.join(masked)


@cache
def our_commit() -> str | None:
    """The commit of this copy of AgentFootprint, if it is a checkout or was installed from one."""
    source_folder = Path(agentfootprint.__file__).parents[1]
    if source_folder.name == "src" and (source_folder.parent / ".git").exists():
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.check_output(
                describe,
                cwd=source_folder,
                stderr=subprocess.DEVNULL,
                text=True,
                timeout=_GIT_SECONDS,
            ).strip()
    origin = json.loads(distribution("agentfootprint").read_text("direct_url.json") or "{}")
    commit: str | None = origin.get("vcs_info", {}).get("commit_id")
    return commit
