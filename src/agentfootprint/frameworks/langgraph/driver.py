"""LangGraph: the prebuilt ReAct agent on one thread of a `SqliteSaver`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Annotated, Any

from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial, import_host_package


def run(trial: Trial) -> Answers:
    with _open_saver(trial) as saver:
        agent = _make_agent(trial, saver)
        thread: RunnableConfig = {"configurable": {"thread_id": trial.session}}
        durability = "exit" if trial.variant == "exit" else None

        def ask(question: str) -> str:
            state = agent.invoke({"messages": [("user", question)]}, thread, durability=durability)
            if trial.variant == "last-checkpoint":
                _keep_last_checkpoint(saver, trial.session)
            return str(state["messages"][-1].content)

        return trial.ask_each(ask)


@contextmanager
def _open_saver(trial: Trial) -> Iterator[Any]:
    if not trial.persists:
        yield InMemorySaver()
    elif trial.variant == "postgres":
        from langgraph.checkpoint.postgres import PostgresSaver

        with PostgresSaver.from_conn_string(os.environ["FOOTPRINT_POSTGRES_URL"]) as postgres:
            postgres.setup()
            yield postgres
    elif trial.variant == "compact":
        import_host_package()
        from agentfootprint.checkpointer import CompactSaver

        with CompactSaver.from_conn_string(trial.home / "checkpoints.sqlite") as compact:
            yield compact
    else:
        with SqliteSaver.from_conn_string(str(trial.home / "checkpoints.sqlite")) as sqlite:
            yield sqlite


def _keep_last_checkpoint(saver: SqliteSaver, thread: str) -> None:
    """Delete the thread's earlier checkpoints, and give their pages back to the file system."""
    last = saver.get_tuple({"configurable": {"thread_id": thread}})
    assert last is not None
    with saver.cursor() as cursor:
        for table in ("checkpoints", "writes"):
            cursor.execute(
                f"DELETE FROM {table} WHERE thread_id = ? AND checkpoint_id != ?",
                (thread, last.checkpoint["id"]),
            )
    saver.conn.execute("VACUUM")


def _make_agent(trial: Trial, saver: Any) -> Any:
    model = ChatOpenAI(
        model=trial.model, base_url=trial.base_url, api_key=trial.api_key, temperature=0
    )
    if find_spec("langchain") is None:  # The paper's pins, whose agent is LangGraph's own.
        from langgraph.prebuilt import create_react_agent

        return create_react_agent(model, trial.tools, prompt=INSTRUCTIONS, checkpointer=saver)

    from langchain.agents import create_agent

    return create_agent(
        model,
        trial.tools,
        system_prompt=INSTRUCTIONS,
        checkpointer=saver,
        state_schema=_delta_state() if trial.variant == "delta" else None,
    )


def _delta_state() -> type:
    from langchain.agents import AgentState
    from langgraph.channels.delta import DeltaChannel
    from langgraph.graph.message import _messages_delta_reducer  # As its own example does.

    class DeltaState(AgentState):  # type: ignore[misc, unused-ignore]
        messages: Annotated[list[Any], DeltaChannel(_messages_delta_reducer)]

    return DeltaState
