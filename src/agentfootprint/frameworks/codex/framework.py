from pathlib import Path

from agentfootprint.frameworks.framework import CodingAgent, Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="@openai/codex",
    needs_setup=True,
    coding_agent=CodingAgent(
        summary_requests=("CONTEXT CHECKPOINT COMPACTION",),
        project_files=("AGENTS.override.md", ".codex", ".agents"),
    ),
)
