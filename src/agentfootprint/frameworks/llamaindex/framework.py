from pathlib import Path

from agentfootprint.frameworks.framework import Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="llama-index-core",
    paper_bytes={"file-qa": 972_082},
)
