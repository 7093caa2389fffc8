"""A tool loop on the OpenAI SDK, which appends each message to a JSON Lines file."""

import inspect
import json
from collections.abc import Callable
from typing import Any

from openai import OpenAI

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial

MOST_STEPS = 20


def run(trial: Trial) -> Answers:
    client = OpenAI(base_url=trial.base_url, api_key=trial.api_key)
    tools = {function.__name__: function for function in trial.tools}
    notebook = trial.home / f"{trial.session}.jsonl"
    messages = [{"role": "system", "content": INSTRUCTIONS}]
    if trial.persists and notebook.exists():
        messages += map(json.loads, notebook.read_bytes().splitlines())

    def note(message: dict[str, Any]) -> None:
        messages.append(message)
        if trial.persists:
            with notebook.open("a", encoding="utf-8") as file:
                print(json.dumps(message), file=file)

    def ask(question: str) -> str:
        note({"role": "user", "content": question})
        for _ in range(MOST_STEPS):
            completion = client.chat.completions.create(
                model=trial.model,
                messages=messages,
                tools=[describe(function) for function in trial.tools],
                temperature=0,
            )
            reply = completion.choices[0].message
            note(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                return reply.content or ""
            for call in reply.tool_calls:
                result = tools[call.function.name](**json.loads(call.function.arguments))
                note({"role": "tool", "tool_call_id": call.id, "content": result})
        raise RuntimeError(f"The model gave no answer in {MOST_STEPS} steps.")

    return trial.ask_each(ask)


def describe(function: Callable[..., str]) -> dict[str, Any]:
    names = list(inspect.signature(function).parameters)
    properties = {name: {"type": "string"} for name in names}
    return {
        "type": "function",
        "function": {
            "name": function.__name__,
            "description": inspect.getdoc(function),
            "parameters": {"type": "object", "properties": properties, "required": names},
        },
    }
