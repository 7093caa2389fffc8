from pathlib import Path

from agentfootprint.frameworks.framework import Framework, PaperFigures

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="crewai",
    variables={"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"},
    paper=PaperFigures(
        bytes={"file-qa": 340_280},
        alpha=1.2,
        stream=1.54,
        compressibility=14,
        reconstructability=1,
        resumes=False,
    ),
)
