"""Messages as the providers' APIs shape them: OpenAI's two, Anthropic's and Google's."""

from collections.abc import Iterable
from typing import Any

from xxhash import xxh3_64_hexdigest

from agentfootprint.frameworks.history.messages import (
    Message,
    ToolCall,
    as_text,
    message,
    tool_call,
    tool_result,
    unwrap,
)

_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_ARGUMENT_MEMBERS = ("arguments", "input", "action", "operation")
_NOT_CONTENT = ("cache_control", "thoughtSignature", "thought_signature")
"""Members that an agent adds to a block, or takes from it, between one request and the next."""


def is_message(item: object) -> bool:
    """Whether `item` is a message, a tool call or a tool's result in one of these shapes."""
    if not isinstance(item, dict):
        return False
    spoken = type(item.get("role")) in (str, bytes) and not item.keys().isdisjoint(
        ("content", "tool_calls", "parts")
    )
    return spoken or _is_call_item(item) or _is_result_item(item) or _is_handed_item(item)


def _is_call_item(item: dict[str, Any]) -> bool:
    """Whether it is a call in the Responses API: of a function, a custom tool, a shell or such."""
    return "call_id" in item and str(item.get("type")).endswith("_call")


def _is_result_item(item: dict[str, Any]) -> bool:
    kind = str(item.get("type"))
    is_result = kind.endswith("_call_output") or kind == "tool_search_output"
    return is_result and ("call_id" in item or "output" in item)


def _is_handed_item(item: dict[str, Any]) -> bool:
    """Whether it is a sealed summary or another agent's message. Both count as the user's."""
    if item.get("type") == "agent_message":
        return "author" in item and "content" in item
    return item.get("type") == "compaction" and "encrypted_content" in item


def parse_messages(items: Iterable[Any]) -> list[Message]:
    """The messages among `items`, in order."""
    messages: list[Message] = []
    for item in filter(is_message, items):
        extend(messages, parse_message(item))
    return messages


def extend(messages: list[Message], more: list[Message], *, continues: bool = False) -> None:
    """Add `more` to `messages`, joining the parts of one reply.

    Some APIs store a reply's text and each of its tool calls apart.
    """
    for new in more:
        last = messages[-1] if messages else None
        if last and last.role == new.role == "assistant" and (continues or not new.content):
            calls = last.tool_calls + new.tool_calls
            messages[-1] = Message("assistant", last.content + new.content, calls)
        else:
            messages.append(new)


def parse_message(item: dict[str, Any]) -> list[Message]:
    """The messages in one stored item: several, where tools' results are blocks of it."""
    if _is_call_item(item):
        arguments = next((item[name] for name in _ARGUMENT_MEMBERS if name in item), None)
        call = tool_call(item["call_id"], item.get("name", item["type"]), arguments)
        return [message("assistant", calls=(call,))]
    if _is_result_item(item):
        return [
            tool_result(item.get("call_id"), content_text(item.get("output", item.get("tools"))))
        ]
    if _is_handed_item(item):
        sealed = [{"type": item["type"], "encrypted_content": item.get("encrypted_content")}]
        return [message("user", content_text(item.get("content", sealed)))]
    if "parts" in item:
        return _google(item)
    content = item.get("content")
    if as_text(item["role"]) == "tool":
        call_id = item.get("tool_call_id") or (item.get("tool_call_ids") or [""])[0]
        return [tool_result(call_id, content_text(content))]
    calls = [_chat_call(call) for call in unwrap(item.get("tool_calls")) or ()]
    results, said = [], []
    blocks: list[Any] = content if isinstance(content, list) else [content]
    for block in blocks:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_use":
            calls.append(tool_call(block.get("id"), block.get("name"), block.get("input")))
        elif kind == "tool_result":
            results.append(tool_result(block["tool_use_id"], content_text(block.get("content"))))
        else:
            said.append(block)
    return assemble(item["role"], content_text(said), calls, results)


def assemble(
    role: object, text: str, calls: list[ToolCall], results: list[Message]
) -> list[Message]:
    """The messages that one item's parts make. Results come first, as they answer the last one."""
    if results and not (text or calls):
        return results
    return [*results, message(role, text, tuple(calls))]


def content_text(content: object) -> str:
    """A message's content as text.

    Thoughts are left out. Media stands as its hash, so that a changed image still shows.
    """
    if isinstance(content, list):
        return "".join(map(_block_text, content))
    return as_text(content)


def _block_text(block: object) -> str:
    if not isinstance(block, dict):
        return as_text(block)
    if block.get("type") in _THOUGHTS:
        return ""
    if "text" in block:
        return as_text(block["text"])
    media = {name: value for name, value in block.items() if name not in _NOT_CONTENT}
    if not media:
        return ""
    return f"[{as_text(block.get('type', 'data'))} {xxh3_64_hexdigest(as_text(media).encode())}]"


def _chat_call(call: dict[str, Any]) -> ToolCall:
    function = call.get("function", call)
    if isinstance(function, str):  # Inspect names the function, and has the arguments beside it.
        return tool_call(call.get("id"), function, call.get("arguments"))
    arguments = function.get("arguments", function.get("args"))
    return tool_call(call.get("id"), function.get("name"), arguments)


def _google(item: dict[str, Any]) -> list[Message]:
    calls, results, said = [], [], []
    for part in item["parts"]:
        if call := part.get("function_call") or part.get("functionCall"):
            calls.append(tool_call(call.get("id"), call["name"], call.get("args")))
        elif result := part.get("function_response") or part.get("functionResponse"):
            results.append(tool_result(result.get("id"), result.get("response")))
        elif not part.get("thought"):
            said.append(part)
    return assemble(item["role"], content_text(said), calls, results)
