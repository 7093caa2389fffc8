from pathlib import Path

from agentfootprint.frameworks.framework import OFF, Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="agent-framework-core",
    variables={"AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true"},
    variants={"off": OFF},
)
