"""An obedient stand-in for a model. It keeps no state, so retries and extra calls do no harm."""

from typing import Any

from aiohttp import web

from agentfootprint.bench.model.chat import (
    ChatRequest,
    Function,
    Message,
    ToolCall,
    completion,
    stream_events,
)
from agentfootprint.bench.task import Question, Task

MODEL_NAME = "scripted"

_READING_TOOLS = ("read_file", "file_read")
_FINISHING_TOOLS = ("final_answer", "final_output")
_ANSWER_PARAMETERS = ("answer", "output")


class ScriptedModel:
    def __init__(self, task: Task) -> None:
        self._task = task

    async def respond(self, request: ChatRequest) -> web.Response:
        reply = self.decide(request)
        if request.stream:
            events = b"".join(stream_events(request, reply))
            return web.Response(body=events, content_type="text/event-stream")
        return web.json_response(completion(request, reply))

    def decide(self, request: ChatRequest) -> str | ToolCall:
        """Read each file that the question names, then answer from what came back."""
        offered = [] if request.tool_choice == "none" else request.tools or []
        tools = {tool.function.name: tool.function for tool in offered}
        question, since = self._latest_question(request.messages)
        if question is None:
            return _finish(tools, "I was asked nothing about this task.")

        # Some frameworks replay calls and their results as plain text, so only roles are trusted.
        said = " ".join(f"{m.text} {m.tool_calls}" for m in since if m.role == "assistant")
        unread = [n for n in self._task.corpus if n in question.question and n not in said]
        reader = next((tools[name] for name in _READING_TOOLS if name in tools), None)
        if unread and reader:
            return ToolCall(reader.name, _fill(reader, unread[0]))
        if any(question.answer in m.text for m in since if m.role != "assistant"):
            return _finish(tools, question.answer)
        if unread and not tools:
            return "Plan: read the file that the question names, then answer from it."
        return _finish(tools, "What the tools returned does not hold the answer.")

    def _latest_question(self, messages: list[Message]) -> tuple[Question | None, list[Message]]:
        """The question asked last, even inside a system prompt, and the messages since."""
        for index, message in reversed(list(enumerate(messages))):
            if message.role in ("assistant", "tool"):
                continue
            text = message.text
            if asked := [entry for entry in self._task.questions if entry.question in text]:
                return max(asked, key=lambda q: text.rfind(q.question)), messages[index + 1 :]
        return None, []


def _finish(tools: dict[str, Function], answer: str) -> str | ToolCall:
    for name in _FINISHING_TOOLS:
        if name in tools:
            return ToolCall(name, _fill(tools[name], answer))
    return answer


def _fill(function: Function, value: str) -> dict[str, Any]:
    """Arguments that fit the tool's schema: `value` in the main one, and stand-ins in the rest."""
    properties = function.parameters.get("properties", {})
    required = function.parameters.get("required") or list(properties)[:1]
    main = next((name for name in (*_ANSWER_PARAMETERS, *required) if name in properties), None)
    arguments = {name: properties.get(name, {}).get("enum", ["task"])[0] for name in required}
    if main is not None:
        arguments[main] = [value] if properties[main].get("type") == "array" else value
    return arguments
