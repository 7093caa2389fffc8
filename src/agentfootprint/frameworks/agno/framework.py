from pathlib import Path

from agentfootprint.frameworks.framework import Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="agno",
    variables={"AGNO_TELEMETRY": "false"},
    paper_bytes={"file-qa": 1_202_995},
)
