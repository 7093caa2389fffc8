"""LlamaIndex's serialised workflow contexts."""

from agentfootprint.frameworks.profile import Layout, Profile

PROFILE = Profile("llamaindex", layouts=(Layout("state is_running workers", "state"),))
