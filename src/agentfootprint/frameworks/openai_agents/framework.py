from pathlib import Path

from agentfootprint.frameworks.framework import OFF, Framework, PaperFigures, Variant

FRAMEWORK = Framework(
    folder=Path(__file__).parent,
    package="openai-agents",
    variables={"OPENAI_AGENTS_DISABLE_TRACING": "1"},
    variants={"off": OFF, "responses": Variant()},
    paper=PaperFigures(
        bytes={"file-qa": 341_333, "shared-session": 1_925_120},
        alpha=0.73,
        stream=1.56,
        compressibility=14,
        reconstructability=3,
        resumes=True,
    ),
)
