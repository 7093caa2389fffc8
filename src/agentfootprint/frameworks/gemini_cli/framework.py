"""Gemini CLI, as the benchmark installs and runs it."""

from pathlib import Path

from agentfootprint.frameworks.framework import CodingAgent, Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="@google/gemini-cli",
    needs_setup=True,
    coding_agent=CodingAgent(
        # It asks twice: for a summary, and then for a better one. Both requests name this tag.
        summary_requests=("<state_snapshot>",),
        project_files=("GEMINI.md", ".gemini", ".env"),
    ),
)
