"""InfiAgent: its SDK with a user data root, its built-in file tools and one task id."""

import shutil
from importlib.metadata import files
from pathlib import Path
from typing import Any

from infiagent import infiagent

from agentfootprint.frameworks.guest import Answers, Trial

AGENT_SYSTEM = "footprint"


def setup(trial: Trial) -> None:
    """Configuration, and the corpus in the only folder that its tools can read, are baseline."""
    system = trial.home / "infiagent" / "agent_library" / AGENT_SYSTEM
    shutil.copytree(Path(__file__).with_name("agent_system"), system)
    (tools,) = (f for f in files("infiagent") or () if f.name == "builtin_level_0_tools.yaml")
    shutil.copyfile(tools.locate(), system / "level_0_tools.yaml")
    shutil.copytree(trial.workspace, _task_folder(trial))
    _make_agent(trial).describe_runtime()  # Lays out the data root.


def run(trial: Trial) -> Answers:
    agent = _make_agent(trial)

    def ask(question: str) -> str:
        result = agent.run(question, task_id=str(_task_folder(trial)))
        if result["status"] != "success":
            raise RuntimeError(result.get("error_information") or result.get("error") or result)
        return str(result["output"])

    return trial.ask_each(ask)


def _task_folder(trial: Trial) -> Path:
    return trial.home / "infiagent" / "tasks" / "conversation"


def _make_agent(trial: Trial) -> Any:
    roles = ("models", "thinking_models", "compressor_models")
    return infiagent(
        user_data_root=str(trial.home / "infiagent"),
        default_agent_system=AGENT_SYSTEM,
        default_agent_name="assistant",
        llm_config={
            "base_url": trial.base_url,
            "api_key": trial.api_key,
            "temperature": 0,
            "max_context_window": 500_000,  # As in its example configuration.
            **{role: [f"openai/{trial.model}"] for role in roles},
        },
    )
