"""CrewAI: one crew with a task for each question, and the storage that it has by default.

It keeps only the outputs of the latest kickoff, and has no session to name or to continue.
"""

from crewai import LLM, Agent, BaseLLM, Crew, Task
from crewai.tools import tool

from agentfootprint.frameworks.guest import CONTEXT_WINDOW, INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    if not trial.persists:
        raise SystemExit("CrewAI has no switch for its store of task outputs.")
    # Releases that have this setting withhold from the model any result too large for the window.
    has_window = "context_window_size" in BaseLLM.model_fields
    model = LLM(
        model=trial.model,
        provider="openai",
        base_url=trial.base_url,
        api_key=trial.api_key,
        temperature=0,
        **({"context_window_size": CONTEXT_WINDOW} if has_window else {}),
    )
    agent = Agent(
        role="Assistant",
        goal="Give exact answers.",
        backstory=INSTRUCTIONS,
        tools=[tool(function) for function in trial.tools],
        llm=model,
    )
    tasks = {
        qid: Task(description=question, expected_output="The answer alone.", agent=agent)
        for qid, question in trial.questions.items()
    }
    Crew(agents=[agent], tasks=list(tasks.values())).kickoff()
    return {qid: str(task.output.raw) for qid, task in tasks.items()}
