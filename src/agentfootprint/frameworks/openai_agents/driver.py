"""OpenAI Agents SDK: one `SQLiteSession`, over Chat Completions or the Responses API."""

from contextlib import closing

from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    SQLiteSession,
    function_tool,
)
from openai import AsyncOpenAI

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    client = AsyncOpenAI(base_url=trial.base_url, api_key=trial.api_key)
    model = OpenAIResponsesModel if trial.variant == "responses" else OpenAIChatCompletionsModel
    agent = Agent(
        name="assistant",
        instructions=INSTRUCTIONS,
        model=model(trial.model, client),
        model_settings=ModelSettings(temperature=0),
        tools=[function_tool(function) for function in trial.tools],
    )
    database = trial.home / "sessions.sqlite" if trial.persists else ":memory:"
    with closing(SQLiteSession(trial.session, database)) as session:

        async def ask(question: str) -> str:
            return str((await Runner.run(agent, question, session=session)).final_output)

        return trial.ask_each(ask)
