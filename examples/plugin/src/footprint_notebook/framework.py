from pathlib import Path

from agentfootprint.frameworks.framework import OFF, Framework

FRAMEWORK = Framework(folder=Path(__file__).parent, package="openai", variants={"off": OFF})
