"""Claude Code, as the benchmark runs it."""

from pathlib import Path

from agentfootprint.frameworks.framework import CodingAgent, Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="@anthropic-ai/claude-code",
    variables={
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    },
    coding_agent=CodingAgent(
        summary_requests=("create a detailed summary of",),
        project_files=("CLAUDE.md", "CLAUDE.local.md", ".claude", ".mcp.json"),
        oldest_node=18,
    ),
)
