"""Strands Agents: a `SnapshotSessionManager` on local files, with the default message window."""

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    model = OpenAIModel(
        client_args={"base_url": trial.base_url, "api_key": trial.api_key},
        model_id=trial.model,
        params={"temperature": 0},
    )
    sessions = None
    if trial.persists:
        storage = LocalFileStorage(str(trial.home / "strands"))
        sessions = SnapshotSessionManager(trial.session, storage=storage)
    agent = Agent(
        model=model,
        system_prompt=INSTRUCTIONS,
        tools=[tool(function) for function in trial.tools],
        session_manager=sessions,
        callback_handler=None,
    )

    async def ask(question: str) -> str:
        return str(await agent.invoke_async(question)).strip()

    return trial.ask_each(ask)
