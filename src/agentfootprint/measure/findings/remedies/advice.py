"""Turning cases into findings, so that no command is given twice and no byte promised twice."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from agentfootprint.core.units import format_bytes
from agentfootprint.measure.findings.remedies.choice import Case, divide
from agentfootprint.measure.findings.remedies.commands import COMMANDS, Command
from agentfootprint.measure.findings.remedies.stores import Stores
from agentfootprint.measure.footprint import Finding

_TOLERANCE = 0.1
_OPERAND = re.compile(r"\{(store|new_store|sessions|archive)\}")


class Adviser:
    """Writes the findings of one scan. Give it the most important case first."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._given: dict[tuple[str, str], str] = {}
        """The kind of the finding that has each command for each file."""
        self._promised: set[str] = set()

    def findings(self, case: Case) -> Iterator[Finding]:
        """One finding or, if earlier commands cover some of its files, one for each part."""
        command = case.remedy.command or ""
        parts: dict[str | None, Counter[str]] = defaultdict(Counter)
        for name, size in case.cause.files.items():
            parts[self._given.get(self._subject(command, name))][name] = size
        groups = parts or {None: Counter()}
        for earlier, cause in zip(groups, divide(case.cause, list(groups.values())), strict=True):
            remedy = case.remedy
            if earlier:
                action = f"The command for {earlier} deals with this too."
                remedy = replace(remedy, action=action, command=None, alternative=None)
            yield self._finding(Case(case.kind, cause, remedy))

    def _finding(self, case: Case) -> Finding:
        kind, cause, remedy = case
        names = sorted(cause.files, key=lambda name: -cause.files[name])
        frees = self._promise(remedy.command, names) if remedy.command else None
        if remedy.command:
            self._given.update((self._subject(remedy.command, name), kind) for name in names)
        smaller = self._stores.evidence.total - (frees or cause.recoverable or 0)
        only_store = self._stores.operand(names[0]) if len(names) == 1 else None

        def words(action: str) -> str:
            action = action.replace("{smaller}", format_bytes(smaller))
            action = action.replace("{idle}", f"{cause.idle_days} days")
            return action.replace("{store}", only_store or "STORE")

        def line(command: str | None) -> str | None:
            idle = f"{cause.idle_days}d"
            return self._command_line(command.replace("{idle}", idle), names) if command else None

        now, other = words(remedy.action), remedy.alternative
        return Finding(
            kind=kind,
            bytes=cause.bytes,
            recoverable=cause.recoverable,
            tool=cause.tool,
            evidence=cause.evidence,
            remedy=_together(now, remedy.prevention),
            cost=remedy.cost,
            command=line(remedy.command),
            place=cause.place,
            frees=frees,
            now=now,
            prevention=remedy.prevention,
            alternative=words(other.action) if other else "",
            alternative_command=line(other.command) if other else None,
        )

    def _subject(self, command: str, name: str) -> tuple[str, str]:
        """A command, and what it works on: the file, or the whole store of its sessions."""
        return command, self._stores.sessions_operand(name) if "{sessions}" in command else name

    def _promise(self, command: str, names: list[str]) -> int | None:
        """What a command frees in these files, if that is known closely enough."""
        stores = self._stores
        is_estimable = not any(map(stores.product, names))
        # What a second command frees in a file depends on whether the first was run.
        if not is_estimable or not self._promised.isdisjoint(names):
            return None
        least = most = 0.0
        for name in names:
            after = COMMANDS.get(command, Command()).size_after(stores, name)
            if after is None:
                return None
            least += stores.size(name) - after[1]
            most += stores.size(name) - after[0]
        if least <= 0 or (most - least) / 2 > _TOLERANCE * least:
            return None
        self._promised.update(names)
        return round((least + most) / 2)

    def _command_line(self, command: str, names: list[str]) -> str:
        """One line that runs the command on each file in turn, and stops at a failure."""
        return " && ".join(dict.fromkeys(self._for_one(command, name) for name in names or [""]))

    def _for_one(self, command: str, name: str) -> str:
        operands: dict[str, Callable[[str], str | None]] = {
            "store": self._stores.operand,
            "new_store": self._stores.new_target,
            "sessions": self._stores.sessions_operand,
            "archive": self._stores.archive_operand,
        }
        wanted = {word: operands[word](name) or "" for word in set(_OPERAND.findall(command))}
        return _OPERAND.sub(lambda found: wanted[found[1]], command)


def _together(now: str, prevention: str) -> str:
    """Both parts of a remedy. Words that end in a command come last, so that it can be copied."""
    parts = (now, prevention) if now.endswith(".") else (prevention, now)
    return " ".join(filter(None, parts))
