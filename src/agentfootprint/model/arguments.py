"""Arguments that fit a tool's JSON Schema."""

import re
from typing import Any

from agentfootprint.model.conversation import OfferedTool, ToolUse

_STAND_INS: dict[str, Any] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


def fill_arguments(tool: OfferedTool, *values: tuple[re.Pattern[str], str]) -> ToolUse:
    """A call of `tool` with these values, and stand-ins for its other required parameters.

    Each value goes to the parameter that its pattern names, or else to the next one free.
    """
    properties, required = _properties(tool), _required(tool)
    arguments = {name: _stand_in(properties.get(name, {})) for name in required}
    free = list(dict.fromkeys((*required, *properties)))
    for pattern, value in values:
        if not free:
            break
        name = next(filter(pattern.search, free), free[0])
        free.remove(name)
        takes_list = properties.get(name, {}).get("type") == "array"
        arguments[name] = [value] if takes_list else value
    return ToolUse(tool.name, arguments)


def optional_parameter(tool: OfferedTool, pattern: re.Pattern[str]) -> str | None:
    """The name of a parameter that matches, and that a call may leave out."""
    optional = (name for name in _properties(tool) if name not in _required(tool))
    return next(filter(pattern.search, optional), None)


def wants_absolute_path(tool: OfferedTool, pattern: re.Pattern[str]) -> bool:
    """Whether the schema of a parameter that matches asks for an absolute path."""
    return any(
        "absolute path" in f"{name.replace('_', ' ')} {schema.get('description')}".lower()
        for name, schema in _properties(tool).items()
        if pattern.search(name)
    )


def _properties(tool: OfferedTool) -> dict[str, dict[str, Any]]:
    return tool.parameters.get("properties") or {}


def _required(tool: OfferedTool) -> list[str]:
    return tool.parameters.get("required") or []


def _stand_in(schema: dict[str, Any]) -> Any:
    """A value that fits a parameter for which the script has none."""
    if "default" in schema:
        return schema["default"]
    if choices := schema.get("enum"):
        return choices[0]
    return _STAND_INS.get(str(schema.get("type")), "task")
