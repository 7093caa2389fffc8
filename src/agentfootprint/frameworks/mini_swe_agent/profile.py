"""mini-swe-agent's trajectories."""

from agentfootprint.frameworks.fields import head
from agentfootprint.frameworks.profile import Layout, Profile

PROFILE = Profile(
    "mini-swe-agent",
    layouts=(
        Layout(
            "info messages trajectory_format",
            "conversation",
            session="instance_id",
            type="info.exit_status",
            check=lambda record: head(record.get("trajectory_format")).startswith(b"mini-swe"),
        ),
    ),
)
