"""What Chroma stores and never reads back."""

from agentfootprint.frameworks.chroma.segments import ORPHANS
from agentfootprint.frameworks.slim_rules import DeleteLeftovers

RULES = (
    DeleteLeftovers(
        name="chroma-orphans",
        removes="the index folders of deleted collections",
        price="Nothing is lost, unless you put back an older chroma.sqlite3 that names them.",
        proved_on=("Chroma 1.5.9",),
        findings="orphans",
        leftovers=ORPHANS,
    ),
)
