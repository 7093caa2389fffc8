"""Microsoft Agent Framework: one session of a `FileHistoryProvider`, over Chat Completions."""

from agent_framework import Agent, FileHistoryProvider, InMemoryHistoryProvider
from agent_framework.openai import OpenAIChatCompletionClient

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    client = OpenAIChatCompletionClient(
        model=trial.model, base_url=trial.base_url, api_key=trial.api_key
    )
    history = (
        FileHistoryProvider(trial.home / "history") if trial.persists else InMemoryHistoryProvider()
    )
    agent = Agent(
        client=client,
        instructions=INSTRUCTIONS,
        tools=list(trial.tools),
        context_providers=[history],
        default_options={"temperature": 0},
    )
    session = agent.create_session(session_id=trial.session)

    async def ask(question: str) -> str:
        return str((await agent.run(question, session=session)).text)

    return trial.ask_each(ask)
