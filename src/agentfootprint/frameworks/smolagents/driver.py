"""SmolAgents: a `ToolCallingAgent` whose memory is never reset. It has no store of its own."""

from smolagents import LiteLLMModel, LogLevel, ToolCallingAgent, tool

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    model = LiteLLMModel(
        f"openai/{trial.model}", api_base=trial.base_url, api_key=trial.api_key, temperature=0
    )
    agent = ToolCallingAgent(
        [tool(function) for function in trial.tools],
        model,
        instructions=INSTRUCTIONS,
        verbosity_level=LogLevel.ERROR,
    )
    return trial.ask_each(lambda question: str(agent.run(question, reset=False)))
