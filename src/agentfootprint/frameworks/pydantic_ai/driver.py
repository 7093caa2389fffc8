"""Pydantic AI: a `Conversation`, saved to the harness's `SqliteConversationStore` each turn."""

import sqlite3

from pydantic_ai import Agent, Conversation
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness.conversation_store import SqliteConversationStore

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    provider = OpenAIProvider(base_url=trial.base_url, api_key=trial.api_key)
    agent = Agent(
        OpenAIChatModel(trial.model, provider=provider),
        instructions=INSTRUCTIONS,
        tools=list(trial.tools),
        model_settings={"temperature": 0},
    )
    if trial.persists:
        store = SqliteConversationStore(database=trial.home / "conversations.db")
    else:
        memory = sqlite3.connect(":memory:", check_same_thread=False)
        store = SqliteConversationStore(connection=memory)

    async def ask(question: str) -> str:
        saved = await store.load(trial.session)
        result = await agent.run(
            question, conversation=saved or Conversation(conversation_id=trial.session)
        )
        await store.save(result.conversation)
        return str(result.output)

    return trial.ask_each(ask)
