from pathlib import Path

from agentfootprint.frameworks.framework import Framework

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="infiagent",
    needs_setup=True,
    site_folders=("config",),
    paper_bytes={"file-qa": 2_227_689},
)
