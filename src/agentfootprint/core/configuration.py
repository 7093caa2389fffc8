"""Settings from a flag, then the environment, then `[tool.agentfootprint]`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from agentfootprint.core.errors import UsageError

S = TypeVar("S", bound=msgspec.Struct)
Kind = type[msgspec.Struct]
"""A command's settings. Each field is a key, a variable and a flag."""


class Setting(NamedTuple):
    """A value that has been checked, and where it was written."""

    value: Any
    source: str
    """A file's path, a variable or a flag."""
    folder: Path = Path()
    """Where a relative path in it starts."""


def configure(kind: type[S], flags: Mapping[str, object], *, shares_table_with: Kind) -> S:
    """Build a `kind` from the flags, the environment and the nearest pyproject.toml."""
    settings = stored_settings(kind, shares_table_with) | flag_settings(kind, flags)
    return kind(**{name: setting.value for name, setting in settings.items()})


def stored_settings(kind: Kind, shares_table_with: Kind) -> dict[str, Setting]:
    """The fields of `kind` that the environment or the nearest pyproject.toml sets.

    Every value is checked, even one that another overrides, so that a mistake shows at once. The
    table may also hold the keys of `shares_table_with`, which belong to another command.
    """
    fields, other_fields = _fields_by_key(kind), _fields_by_key(shares_table_with)
    settings = {}
    if file := _nearest_project():
        for key, value in _read_table(file).items():
            origin = f"{key} in [tool.agentfootprint] of {file}"
            if key in fields:
                checked = _checked(kind, fields[key], value, origin, file.parent)
                settings[fields[key]] = Setting(checked, str(file), file.parent)
            elif key not in other_fields:
                choices = ", ".join([*fields, *other_fields])
                raise UsageError(f"{origin}: unknown key. Choose from: {choices}.")
    for name in fields.values():
        variable = f"AGENTFOOTPRINT_{name.upper()}"
        if text := os.environ.get(variable):
            settings[name] = Setting(_checked(kind, name, text, variable), variable)
    return settings


def flag_settings(kind: Kind, flags: Mapping[str, object]) -> dict[str, Setting]:
    """The fields of `kind` that flags set. A flag that is None was not given."""
    return {
        name: Setting(_checked(kind, name, flags[name], f"--{key}"), f"--{key}")
        for key, name in _fields_by_key(kind).items()
        if flags.get(name) is not None
    }


def _fields_by_key(kind: Kind) -> dict[str, str]:
    return {name.replace("_", "-"): name for name in kind.__struct_fields__}


def _checked(kind: Kind, name: str, value: object, origin: str, folder: Path = Path()) -> object:
    try:
        alone = msgspec.convert(
            {name: value}, kind, strict=False, dec_hook=lambda _, path: folder / path
        )
    except (msgspec.ValidationError, UsageError) as error:
        cause = str(error).partition(" - at `$")[0].removesuffix(".")
        raise UsageError(f"{origin}: {cause}.") from None
    return getattr(alone, name)


def _nearest_project() -> Path | None:
    files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    return next(filter(Path.is_file, files), None)


class _Tools(msgspec.Struct, frozen=True):
    agentfootprint: dict[str, object] = {}


class _Project(msgspec.Struct):
    tool: _Tools = msgspec.field(default_factory=_Tools)


def _read_table(file: Path) -> dict[str, object]:
    """The `[tool.agentfootprint]` table of a pyproject.toml."""
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return msgspec.convert(document, _Project).tool.agentfootprint
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{file} is malformed: {error}.") from None
