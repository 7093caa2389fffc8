"""SWE-agent's trajectories and demonstrations."""

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.profile import Layout, Location, Profile


def _is_demonstration(record: Record) -> bool:
    match record.get("history"):
        case [{"role": _, "agent": _, "message_type": _}, *_]:
            return True
    return False


PROFILE = Profile(
    "swe-agent",
    layouts=(
        Layout("environment trajectory history info", "conversation", type="info.exit_status"),
        Layout("history", "conversation", check=_is_demonstration),
    ),
    locations=(Location(".", ("trajectories",)),),
)
