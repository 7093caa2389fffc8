"""Google ADK: one session of a `DatabaseSessionService` on SQLite, with the model by LiteLLM."""

from google.adk.agents import LlmAgent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import Runner
from google.adk.sessions import DatabaseSessionService, InMemorySessionService
from google.genai.types import Content, GenerateContentConfig, Part

from agentfootprint.frameworks.guest import INSTRUCTIONS, Answers, Trial


def run(trial: Trial) -> Answers:
    agent = LlmAgent(
        name="assistant",
        model=LiteLlm(f"openai/{trial.model}", api_base=trial.base_url, api_key=trial.api_key),
        instruction=INSTRUCTIONS,
        tools=list(trial.tools),
        generate_content_config=GenerateContentConfig(temperature=0),
    )
    if trial.persists:
        sessions = DatabaseSessionService(f"sqlite+aiosqlite:///{trial.home / 'adk.db'}")
    else:
        sessions = InMemorySessionService()
    runner = Runner(
        app_name="footprint", agent=agent, session_service=sessions, auto_create_session=True
    )

    async def ask(question: str) -> str:
        message = Content(role="user", parts=[Part(text=question)])
        events = runner.run_async(user_id="user", session_id=trial.session, new_message=message)
        *_, last = [event async for event in events]
        if last.error_code:  # ADK gives a model's failure as one more event.
            raise RuntimeError(f"{last.error_code}: {last.error_message}")
        return "".join(part.text or "" for part in last.content.parts if not part.thought)

    return trial.ask_each(ask, close=sessions.close if trial.persists else None)
