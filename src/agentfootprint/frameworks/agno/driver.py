"""Agno: one session in a `SqliteDb`, with its history added to the context."""

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.db.sqlite import SqliteDb
from agno.models.openai.like import OpenAILike
from agno.run.base import RunStatus

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    agent = Agent(
        model=OpenAILike(
            id=trial.model, base_url=trial.base_url, api_key=trial.api_key, temperature=0
        ),
        instructions=INSTRUCTIONS,
        tools=list(trial.tools),
        db=SqliteDb(db_file=str(trial.home / "sessions.sqlite"))
        if trial.persists
        else InMemoryDb(),
        session_id=trial.session,
        add_history_to_context=True,
        store_history_messages=trial.variant == "full-history",
    )

    def ask(question: str) -> str:
        result = agent.run(question)
        if result.status == RunStatus.error:  # Agno returns a failure as if it were the answer.
            raise RuntimeError(result.content)
        return str(result.content)

    return trial.ask_each(ask)
