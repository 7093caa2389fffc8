"""LanceDB's tables, which keep every version until they are told not to."""

from agentfootprint.frameworks.lancedb.slim import RULES
from agentfootprint.frameworks.lancedb.versions import OLD_VERSIONS
from agentfootprint.frameworks.profile import Profile, Remedy

PROFILE = Profile(
    "lancedb",
    remedies={
        "old-versions": Remedy(
            action="",
            cost="optimize() rewrites data, so it needs room for a while.",
            prevention="Write in batches, and call optimize() regularly.",
        ),
    },
    leftovers=OLD_VERSIONS,
    slim=RULES,
)
