"""LanceDB's tables, which keep every version until they are told not to."""

from agentfootprint.frameworks.lancedb.slim import RULES
from agentfootprint.frameworks.lancedb.versions import OLD_VERSIONS
from agentfootprint.frameworks.profile import Profile, Remedy

PROFILE = Profile(
    "lancedb",
    remedies={
        "old-versions": Remedy(
            "Stop all writers, keep a copy, then call "
            "table.optimize(cleanup_older_than=timedelta(0)).",
            "Earlier versions can no longer be checked out or restored.",
            prevention="Write in batches, and call optimize() regularly.",
        ),
    },
    leftovers=OLD_VERSIONS,
    slim=RULES,
)
