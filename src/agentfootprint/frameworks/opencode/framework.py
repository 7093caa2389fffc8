"""OpenCode as a row of the benchmark."""

from pathlib import Path

from agentfootprint.frameworks.framework import CodingAgent, Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="opencode-ai",
    variables={
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_SHARE": "1",
    },
    coding_agent=CodingAgent(
        summary_requests=("Here is the conversation so far:",),
        project_files=("opencode.json", "opencode.jsonc", ".opencode", "CLAUDE.md", "CONTEXT.md"),
    ),
)
