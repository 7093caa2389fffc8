"""What `prune` is to do: its flags, laid over a policy in `[tool.agentfootprint]`.

Every rule narrows what the others choose. So a policy's rule that no flag replaces can only make a
command take less than its flags say, never more.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from agentfootprint.core.configuration import Setting, flag_settings, stored_settings
from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import is_address
from agentfootprint.core.units import format_bytes, parse_bytes, parse_duration, plural

if TYPE_CHECKING:
    from agentfootprint.shrink.selection import Selection

_RULES = ("idle", "where", "max_size", "keep_checkpoints")
_KEEPING = ("archive", "no_archive")


class Policy(Struct, frozen=True, kw_only=True):
    """The flags of `prune` that can be written down. `--yes` is not among them, on purpose."""

    store: str | list[str] | None = None
    archive: str | None = None
    no_archive: bool = False
    idle: str | None = None
    where: dict[str, str | int | bool] | list[str] | str | None = None
    max_size: int | str | None = None
    keep_checkpoints: int | None = None
    quiet_for: str = "5min"
    grace: str = "5s"
    password_file: Path | None = None

    def __post_init__(self) -> None:
        """Parse every value, so that a mistake is named with the key or flag that has it."""
        self.idle_time(), self.quiet_time(), self.grace_time(), self.size_limit(), self.conditions()
        if self.keep_checkpoints is not None and self.keep_checkpoints < 1:
            raise UsageError("A thread needs at least 1 checkpoint to resume from.")
        # A script's unset variable must not come to mean the working folder.
        if self.store == [] or not all(each.strip() for each in self.stores()):
            raise UsageError("The store's name is empty.")
        if self.archive is not None and not self.archive.strip():
            raise UsageError("The archive's name is empty.")

    def stores(self) -> list[str]:
        return [self.store] if isinstance(self.store, str) else self.store or []

    def idle_time(self) -> timedelta | None:
        return None if self.idle is None else parse_duration(self.idle)

    def quiet_time(self) -> timedelta:
        return parse_duration(self.quiet_for)

    def grace_time(self) -> timedelta:
        return parse_duration(self.grace)

    def size_limit(self) -> int | None:
        if self.max_size is None:
            return None
        limit = parse_bytes(self.max_size)
        # `--max-size 5`, meant as gigabytes, would take every session.
        if 0 < limit < 1000 and not str(self.max_size).strip()[-1].isalpha():
            raise UsageError(f"{self.max_size} needs a unit, as in 500MB or 5GB.")
        return limit

    def conditions(self) -> dict[str, str]:
        """`where`, with each value spelled as in a session's metadata."""
        if isinstance(self.where, dict):
            return {
                key: str(value).lower() if isinstance(value, bool) else str(value)
                for key, value in self.where.items()
            }
        return parse_conditions([self.where] if isinstance(self.where, str) else self.where or [])

    def selection(self, ids: Sequence[str] | None) -> "Selection":
        from agentfootprint.shrink.selection import Selection

        return Selection(ids or (), self.idle_time(), self.conditions(), self.size_limit())

    def describe_rules(self, ids: Sequence[str] | None) -> str:
        rules = ["by id"] if ids else []
        rules += [f"idle for {self.idle}"] if self.idle else []
        rules += [f"with {key}={value}" for key, value in self.conditions().items()]
        if (limit := self.size_limit()) is not None:
            rules.append(f"the oldest, until the store fits in {format_bytes(limit)}")
        chosen = ", ".join(rules) or "all"
        chosen = f"{chosen[0].upper()}{chosen[1:]}."
        if self.keep_checkpoints:
            return f"{chosen} Each keeps at least {plural(self.keep_checkpoints, 'checkpoint')}."
        return chosen


class Settled(NamedTuple):
    """The values that apply, and those of them that no flag gave."""

    policy: Policy
    stored: dict[str, Setting]

    def describe_sources(self, *only: str) -> list[tuple[str, str]]:
        """A labelled line for each file or variable that gave a value, or one of `only`."""
        keys = defaultdict(list)
        for name, setting in self.stored.items():
            if not only or name in only:
                keys[setting.source].append(name.replace("_", "-"))
        return [("Policy", f"{source} sets {', '.join(keys[source])}.") for source in keys]


def parse_conditions(texts: Sequence[str]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for text in texts:
        key, equals_sign, value = (part.strip() for part in text.partition("="))
        if not (key and equals_sign):
            raise UsageError(f"{text!r} is not a key and a value, such as tenant=acme.")
        if conditions.setdefault(key, value) != value:
            raise UsageError(f"Every condition must hold, so {key} cannot have two values.")
    return conditions


def flag_values(flags: Mapping[str, object]) -> dict[str, Any]:
    """The flags that were given, checked."""
    return {name: setting.value for name, setting in flag_settings(Policy, flags).items()}


def settle(flags: Mapping[str, object], *, use_policy: bool, use_rules: bool = True) -> Settled:
    """Lay the flags over the environment and the nearest pyproject.toml.

    Args:
        use_rules: False for a command that names its sessions, and so means exactly those.
    """
    from agentfootprint.measure.budgets.check_stores import CheckSettings

    given = flag_values(flags)
    stored = stored_settings(Policy, CheckSettings) if use_policy else {}
    stored = {name: _with_paths_anchored(name, setting) for name, setting in stored.items()}
    if "store" in given and "store" in stored:
        named, own = (Policy(store=each) for each in (given["store"], stored["store"].value))
        if _places(named) != _places(own):
            stored = {}  # It is the policy of another store.
    unused = {*given} - {"where"}
    unused.update(
        () if given.keys().isdisjoint(_KEEPING) else _KEEPING, () if use_rules else _RULES
    )
    stored = {name: setting for name, setting in stored.items() if name not in unused}
    if "where" in stored:
        typed = Policy(where=given.get("where")).conditions()
        written = Policy(where=stored["where"].value).conditions()
        given["where"] = written | typed
        others = [f"{key}={value}" for key, value in written.items() if key not in typed]
        stored["where"] = stored["where"]._replace(value=others)
    policy = Policy(**{name: setting.value for name, setting in stored.items()} | given)
    if policy.archive and policy.no_archive:
        sources = {stored[name].source for name in _KEEPING if name in stored}
        where = f" in {' and '.join(sorted(sources))}" if sources else ""
        raise UsageError(f"archive and no-archive are both set{where}. Choose one.")
    in_force = {
        name: each for name, each in stored.items() if each.value != [] and each.value is not False
    }
    return Settled(policy, in_force)


def _with_paths_anchored(name: str, setting: Setting) -> Setting:
    """A policy's paths start at its file, so that it means the same from every folder."""

    def anchored(place: str) -> str:
        return place if is_address(place) else str(setting.folder / _expanded(place))

    if name == "store":
        return setting._replace(value=list(map(anchored, Policy(store=setting.value).stores())))
    return setting._replace(value=anchored(setting.value)) if name == "archive" else setting


def _places(policy: Policy) -> set[str]:
    return {
        each if is_address(each) else os.path.realpath(_expanded(each)) for each in policy.stores()
    }


def _expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 - `Path.expanduser` raises for an unknown user
