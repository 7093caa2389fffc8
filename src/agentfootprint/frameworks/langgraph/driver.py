"""LangGraph: the prebuilt ReAct agent on one thread of a `SqliteSaver`."""

from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.prebuilt import create_react_agent

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    model = ChatOpenAI(
        model=trial.model, base_url=trial.base_url, api_key=trial.api_key, temperature=0
    )
    with SqliteSaver.from_conn_string(str(trial.home / "checkpoints.sqlite")) as saver:
        agent = create_react_agent(model, trial.tools, prompt=INSTRUCTIONS, checkpointer=saver)

        def ask(question: str) -> str:
            thread: RunnableConfig = {"configurable": {"thread_id": "conversation"}}
            state = agent.invoke({"messages": [("user", question)]}, thread)
            return str(state["messages"][-1].content)

        return trial.ask_each(ask)
