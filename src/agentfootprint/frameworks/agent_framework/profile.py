"""Microsoft Agent Framework's message histories and workflow checkpoints."""

from agentfootprint.frameworks.agent_framework.reader import AgentFrameworkReader
from agentfootprint.frameworks.fields import one_of
from agentfootprint.frameworks.profile import Layout, Profile

PROFILE = Profile(
    "agent-framework",
    reader=AgentFrameworkReader,
    layouts=(
        Layout(
            "type role contents",
            "conversation",
            type="role",
            check=one_of("type", "message", "chat_message"),
        ),
        Layout(
            "workflow_name graph_signature_hash checkpoint_id",
            "state",
            "workflow_name",
            time="timestamp",
        ),
    ),
)
