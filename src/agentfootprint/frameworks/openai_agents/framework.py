from pathlib import Path

from agentfootprint.frameworks.framework import Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="openai-agents",
    variables={"OPENAI_AGENTS_DISABLE_TRACING": "1"},
    paper_bytes={"file-qa": 341_333},
)
