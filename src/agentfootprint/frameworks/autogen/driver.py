"""AutoGen: an `AssistantAgent` whose state is saved each turn, with the event log in a file."""

import json
import logging
from itertools import count

from autogen_agentchat.agents import AssistantAgent
from autogen_core import EVENT_LOGGER_NAME
from autogen_ext.models.openai import OpenAIChatCompletionClient

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    events = logging.getLogger(EVENT_LOGGER_NAME)
    events.setLevel(logging.INFO)
    events.addHandler(logging.FileHandler(trial.home / "events.log", encoding="utf-8"))

    client = OpenAIChatCompletionClient(
        model=trial.model,
        base_url=trial.base_url,
        api_key=trial.api_key,
        temperature=0,
        model_info={
            "family": "unknown",
            "function_calling": True,
            "json_output": False,
            "structured_output": False,
            "vision": False,
        },
    )
    agent = AssistantAgent(
        "assistant",
        client,
        tools=list(trial.tools),
        system_message=INSTRUCTIONS,
        reflect_on_tool_use=True,
    )
    turns = count(1)

    async def ask(question: str) -> str:
        result = await agent.run(task=question)
        state = json.dumps(await agent.save_state())
        (trial.home / f"state-{next(turns)}.json").write_text(state, encoding="utf-8")
        return str(result.messages[-1].content)

    return trial.ask_each(ask)
