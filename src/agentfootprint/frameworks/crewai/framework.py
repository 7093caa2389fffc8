from pathlib import Path

from agentfootprint.frameworks.framework import Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="crewai",
    variables={"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"},
    paper_bytes={"file-qa": 340_280},
)
