from pathlib import Path

from agentfootprint.frameworks.framework import Framework, PaperFigures

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="smolagents",
    same_pins={"current": "paper"},
    paper=PaperFigures(bytes={"file-qa": 0}, reconstructability=0, resumes=False),
)
