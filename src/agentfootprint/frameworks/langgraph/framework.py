from pathlib import Path

from agentfootprint.frameworks.framework import Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="langgraph",
    variables={"LANGSMITH_TRACING": "false"},
    paper_bytes={"file-qa": 5_350_878},
)
