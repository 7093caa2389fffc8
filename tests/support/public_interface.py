"""All that is public, a line for each thing. Run this file to print the list for a release."""

import inspect
import re
from importlib import import_module

import msgspec.inspect
import write_commands

from agentfootprint import Archive, Footprint, History
from agentfootprint.bench.results import BenchResult
from agentfootprint.checkpointer.migration.in_place.plan import InPlaceMigration
from agentfootprint.checkpointer.migration.run import Migration
from agentfootprint.measure.budgets.verdicts import CheckResult
from agentfootprint.measure.metrics.difference import Difference
from agentfootprint.run.results import RunResult
from agentfootprint.shrink.results import Outcome, SessionList
from agentfootprint.study.results import HarvestResult, StudyResult
from support.paths import CHECKOUT

DOCUMENTS = {
    "bench": BenchResult,
    "check": CheckResult,
    "diff": Difference,
    "history": History,
    "migrate": Migration,
    "migrate --in-place": InPlaceMigration,
    "prune": Outcome,
    "restore": Outcome,
    "run": RunResult,
    "scan": Footprint,
    "sessions": SessionList,
    "study": StudyResult,
    "study harvest": HarvestResult,
    **{
        f"archive {name}": inspect.get_annotations(getattr(Archive, name))["return"]
        for name in ("add", "restore", "list", "verify", "forget", "prune")
    },
}
ONLY_GIVEN = ("Footprint", "History", "Baseline", "Trial", "Entry")
WITH_METHODS = ("Archive", "Budget", "CompactSaver", "Trial", "StateFiles", "Reader")


def documented_names():
    page = (CHECKOUT / "docs/reference/interface.md").read_text("utf-8")
    rows = re.findall(r"^\| `(agentfootprint[\w.]*)` \|(.*?)\|", page, re.M)
    return [(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)]


def _fields(kind):
    if getattr(kind, "cls", None) is not None and hasattr(kind, "fields"):
        return kind.fields
    inner = [getattr(kind, name, None) for name in ("item_type", "value_type")]
    return [f for each in [*inner, *getattr(kind, "types", ())] if each for f in _fields(each)]


def _paths(kind, seen=()):
    for field in _fields(kind):
        if not any(field is earlier for earlier in seen):  # A breakdown's rows nest.
            yield field.encode_name
            if field.encode_name != "footprint":  # It is what scan prints.
                inner = _paths(field.type, (*seen, field))
                yield from (f"{field.encode_name}.{path}" for path in inner)


def _signature(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = "" if parameter.kind == parameter.KEYWORD_ONLY else f" at {place}"
        optional = "" if parameter.default is parameter.empty else " optional"
        yield f"{name} {parameter.name}{position}{optional}"


def _python(name, thing):
    is_made_by_users = inspect.isclass(thing) and not issubclass(thing, Exception)
    if inspect.isroutine(thing) or (is_made_by_users and thing.__name__ not in ONLY_GIVEN):
        yield from _signature(name, thing)
    yield name
    for member in vars(thing) if getattr(thing, "__name__", "") in WITH_METHODS else ():
        if not member.startswith("_"):
            yield from _python(f"{name}.{member}", getattr(thing, member))


def interface():
    for words, command in write_commands.commands():
        yield from (f"{words} {argument.name}" for argument in write_commands.arguments(command))
    for name, document in DOCUMENTS.items():
        yield from (f"{name} --json {path}" for path in _paths(msgspec.inspect.type_info(document)))
    for module, name in documented_names():
        yield from _python(f"{module}.{name}", getattr(import_module(module), name))


if __name__ == "__main__":
    print(*dict.fromkeys(interface()), sep="\n")
