"""CrewAI's task outputs."""

from agentfootprint.frameworks.profile import Layout, Profile

PROFILE = Profile(
    "crewai",
    layouts=(
        Layout("task_id expected_output output was_replayed", "conversation", time="timestamp"),
    ),
)
