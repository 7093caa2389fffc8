from pathlib import Path

from agentfootprint.frameworks.framework import Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="autogen-agentchat",
    paper_bytes={"file-qa": 2_606_361},
)
