"""A driver for the OpenAI Agents SDK's other sessions: the variants `advanced` and `sqlalchemy`."""

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from agents.extensions.memory import AdvancedSQLiteSession, SQLAlchemySession
from openai import AsyncOpenAI


def run(trial):
    client = AsyncOpenAI(base_url=trial.base_url, api_key=trial.api_key)
    agent = Agent(
        name="assistant",
        model=OpenAIChatCompletionsModel(trial.model, client),
        tools=[function_tool(function) for function in trial.tools],
    )
    database, is_advanced = trial.home / "sessions.sqlite", trial.variant == "advanced"
    if is_advanced:
        session = AdvancedSQLiteSession(
            session_id=trial.session, db_path=database, create_tables=True
        )
    else:
        url = f"sqlite+aiosqlite:///{database}"
        session = SQLAlchemySession.from_url(trial.session, url=url, create_tables=True)

    async def ask(question):
        result = await Runner.run(agent, question, session=session)
        if is_advanced:
            await session.store_run_usage(result)
        return str(result.final_output)

    return trial.ask_each(ask, close=None if is_advanced else session.engine.dispose)
