from dataclasses import replace
from pathlib import Path

from agentfootprint.frameworks.framework import CodingAgent, Framework, Variant

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="toy-agent",
    variants=dict.fromkeys(
        ("never-resumes", "never-forks", "never-compacts", "never-ends"), Variant()
    ),
    coding_agent=CodingAgent(summary_requests=("Sum up this toy",), project_files=("TOY.md",)),
)
PLAIN = replace(FRAMEWORK, coding_agent=CodingAgent(session_steps=()))
FUTURE = replace(FRAMEWORK, coding_agent=CodingAgent(oldest_node=999))
