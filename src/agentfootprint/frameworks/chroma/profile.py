"""Chroma's database, and the folders of its vector indexes."""

from agentfootprint.frameworks.chroma.segments import ORPHANS
from agentfootprint.frameworks.chroma.slim import RULES
from agentfootprint.frameworks.profile import Layout, Profile, Remedy

PROFILE = Profile(
    "chroma",
    layouts=(
        Layout("id type scope collection", "state", type="scope", table="segments"),
        Layout("segment_id embedding_id seq_id", "state", table="embeddings"),
        Layout("id key string_value", "state", type="key", table="embedding_metadata"),
        Layout("seq_id operation topic vector", "state", table="embeddings_queue"),
    ),
    remedies={
        "orphans": Remedy(
            action="",
            cost="Reusing collections is a change to the agent's code.",
            prevention="Reuse collections: one that is removed can leave its index folder behind.",
        ),
    },
    leftovers=ORPHANS,
    slim=RULES,
)
