from pathlib import Path

from agentfootprint.frameworks.framework import OFF, Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="pydantic-ai-slim",
    variables={"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"},
    variants={"off": OFF},
)
