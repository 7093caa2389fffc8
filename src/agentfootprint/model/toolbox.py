"""Which of the tools on offer does which job, and the calls that get each job done."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from agentfootprint.model.arguments import fill_arguments, optional_parameter, wants_absolute_path
from agentfootprint.model.conversation import OfferedTool, ToolUse

_FILE_WORDS = {"file", "files", "document", "doc", "text"}
_FOLDER_WORDS = {"files", "dir", "directory", "folder", "workspace", "documents"}
_PATH_PARAMETER = re.compile("file|path|name", re.IGNORECASE)
_TEXT_PARAMETER = re.compile("content|text|data|body", re.IGNORECASE)
_ANSWER_PARAMETER = re.compile("answer|output|result|response", re.IGNORECASE)
_COMMAND_PARAMETER = re.compile("^(cmd|command)$", re.IGNORECASE)
_FIRST_LINE_PARAMETER = re.compile("^(offset|start_?line)$", re.IGNORECASE)
_LAST_LINE_PARAMETER = re.compile("^end_?line$", re.IGNORECASE)
_LINE_COUNT_PARAMETER = re.compile("^limit$", re.IGNORECASE)
_SED_RANGE = re.compile(r"sed -n (\d+),(\d+)p ")


class Lines(NamedTuple):
    """A page of a file. Lines count from 1, and both ends are included."""

    first: int
    last: int


class FileReader(Protocol):
    """A way to read a file."""

    def read(self, name: str) -> ToolUse: ...

    def is_read(self, use: ToolUse) -> bool:
        """Whether a call is one that `read` makes."""

    def read_page(self, name: str, lines: Lines) -> ToolUse | None:
        """None if it can only read files whole."""

    def page_of(self, use: ToolUse) -> Lines | None:
        """The lines that a call asked for, if `read_page` made it."""


class FolderLister(Protocol):
    """A way to list the workspace."""

    @property
    def listing_mark(self) -> str:
        """Words that show, in a replayed call, that it was this one."""

    def list_folder(self) -> ToolUse: ...


class FileWriter(Protocol):
    """A way to write a file."""

    @property
    def writing_mark(self) -> str:
        """Words that show, in a replayed call, that it was this one."""

    def write(self, name: str, content: str) -> ToolUse: ...


@dataclass(frozen=True)
class Toolbox:
    """How the agent lets the model do each job, or None where it offers no way."""

    reader: FileReader | None
    lister: FolderLister | None
    writer: FileWriter | None
    finisher: OfferedTool | None
    is_empty: bool

    @classmethod
    def from_offer(cls, tools: Sequence[OfferedTool], workspace: str | None = None) -> "Toolbox":
        """A job goes to the tool that is made for it, or else to a shell."""
        shell = _find_tool(tools, ("bash", "shell", "exec", "run"), {"command", "shell"})

        def tool_for(verbs: tuple[str, ...], nouns: set[str]) -> _FileTool | _Shell | None:
            if tool := _find_tool(tools, verbs, nouns):
                return _FileTool(tool, workspace)
            return _Shell(shell) if shell else None

        return cls(
            reader=tool_for(("read", "open", "view", "cat", "get", "load"), _FILE_WORDS),
            lister=tool_for(("list", "ls"), _FOLDER_WORDS),
            writer=tool_for(("write", "save", "create"), _FILE_WORDS),
            finisher=_find_tool(
                tools, ("final", "finish", "submit"), {"answer", "output", "result"}
            ),
            is_empty=not tools,
        )

    def finish(self, answer: str) -> str | list[ToolUse]:
        """The final answer, through the agent's tool for that if it has one."""
        if self.finisher is None:
            return answer
        return [fill_arguments(self.finisher, (_ANSWER_PARAMETER, answer))]


@dataclass(frozen=True)
class _FileTool:
    """A tool that is made for one job, and takes a path."""

    tool: OfferedTool
    workspace: str | None

    @property
    def listing_mark(self) -> str:
        return self.tool.name

    @property
    def writing_mark(self) -> str:
        return self.tool.name

    def read(self, name: str) -> ToolUse:
        return fill_arguments(self.tool, (_PATH_PARAMETER, self._path(name)))

    def is_read(self, use: ToolUse) -> bool:
        return use.name == self.tool.name

    def read_page(self, name: str, lines: Lines) -> ToolUse | None:
        first, last, count = self._page_parameters()
        if first and last:
            page = {first: lines.first, last: lines.last}
        elif first and count:
            page = {first: lines.first, count: lines.last - lines.first + 1}
        else:
            return None
        return ToolUse(self.tool.name, self.read(name).arguments | page)

    def page_of(self, use: ToolUse) -> Lines | None:
        if use.name != self.tool.name or not isinstance(use.arguments, dict):
            return None
        match [use.arguments.get(parameter) for parameter in self._page_parameters()]:
            case [int(first), int(last), _]:
                return Lines(first, last)
            case [int(first), _, int(count)]:
                return Lines(first, first + count - 1)
        return None

    def list_folder(self) -> ToolUse:
        if self.tool.parameters.get("required"):
            return fill_arguments(self.tool, (_PATH_PARAMETER, self._path(".")))
        return fill_arguments(self.tool)

    def write(self, name: str, content: str) -> ToolUse:
        path = self._path(name)
        return fill_arguments(self.tool, (_PATH_PARAMETER, path), (_TEXT_PARAMETER, content))

    def _path(self, name: str) -> str:
        if self.workspace and wants_absolute_path(self.tool, _PATH_PARAMETER):
            return f"{self.workspace}/{name}"
        return name

    def _page_parameters(self) -> list[str | None]:
        patterns = (_FIRST_LINE_PARAMETER, _LAST_LINE_PARAMETER, _LINE_COUNT_PARAMETER)
        return [optional_parameter(self.tool, pattern) for pattern in patterns]


@dataclass(frozen=True)
class _Shell:
    """A tool that runs a command in the workspace, and so can do any job."""

    tool: OfferedTool
    listing_mark = "ls -1"
    writing_mark = "printf %s"

    def read(self, name: str) -> ToolUse:
        return self._run(f"cat -- {shlex.quote(name)}")

    def is_read(self, use: ToolUse) -> bool:
        return "cat -- " in str(use.arguments)

    def read_page(self, name: str, lines: Lines) -> ToolUse:
        return self._run(f"sed -n {lines.first},{lines.last}p -- {shlex.quote(name)}")

    def page_of(self, use: ToolUse) -> Lines | None:
        found = _SED_RANGE.search(str(use.arguments))
        return Lines(int(found[1]), int(found[2])) if found else None

    def list_folder(self) -> ToolUse:
        return self._run(self.listing_mark)

    def write(self, name: str, content: str) -> ToolUse:
        return self._run(f"{self.writing_mark} {shlex.quote(content)} > {shlex.quote(name)}")

    def _run(self, command: str) -> ToolUse:
        use = fill_arguments(self.tool, (_COMMAND_PARAMETER, command))
        # A tool that takes a list runs its words as they are, with no shell of its own.
        arguments = {
            name: ["sh", "-c", command] if value == [command] else value
            for name, value in use.arguments.items()
        }
        return ToolUse(use.name, arguments)


def _find_tool(
    tools: Sequence[OfferedTool], verbs: tuple[str, ...], nouns: set[str]
) -> OfferedTool | None:
    """A tool named by a verb and a noun, or by the verb alone. Earlier verbs are preferred."""
    for verb in verbs:
        for tool in tools:
            words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", tool.name)}
            if verb in words and (words & nouns or len(words) == 1):
                return tool
    return None
