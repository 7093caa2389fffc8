"""The result of a scan. These fields are the JSON contract: add, but never rename or remove."""

from typing import Literal

from msgspec import Struct, field

from agentfootprint.sources.records import Reason

SCHEMA_VERSION = 1

Dimension = Literal[
    "file", "table", "channel", "session", "path", "type", "tool", "age", "tenant", "idle"
]

NO_LABEL = "(none)"
"""The session or type of a record that names none."""

SHARED = "(shared)"
"""The session of content that is stored once for several."""


class Bytes(Struct, frozen=True):
    """The store's size, and the parts of it that are told apart."""

    total: int
    allocated: int
    artifacts: int
    residue: int
    excluded: int
    """Caches, shared or a tool's own, which are not part of the total."""
    free: int
    holes: int
    wal: int
    added: int
    """The total, less what the same files and tables held at the baseline."""


class Channels(Struct, frozen=True):
    """The total, by what kind of data it is."""

    state: int = 0
    conversation: int = 0
    debug: int = 0
    artifacts: int = 0
    other: int = 0


class Duplication(Struct, frozen=True):
    """All bytes over distinct bytes: of files, of cells and lines, and of decoded values."""

    raw: float | None = None
    stream: float | None = None
    content: float | None = None
    estimated: dict[str, float] = {}
    """The relative standard error of each level that was sampled. The others are exact."""


class Content(Struct, frozen=True):
    """Bytes after decoding."""

    bytes: int
    unique: int
    structure: int
    """Keys, numbers, punctuation and escapes."""
    media: int
    opaque: int


class Echo(Struct, frozen=True):
    """How many copies of each input file the store holds."""

    mean: float | None = None
    files: dict[str, int | None] = {}


class Compressibility(Struct, frozen=True):
    """How many times smaller zstd makes the files."""

    ratio: float | None
    level: int
    bytes: int | None = None


class Reconstructability(Struct, frozen=True):
    """How much of what the model was sent can be rebuilt from the store, from 0 to 3."""

    score: int | None = None
    verified: bool = False
    """Whether the score was checked against recorded requests. If not, it is an estimate."""
    calls: int | None = None
    exact: int | None = None
    exact_with_system: int | None = None
    first_mismatch: str | None = None
    """The first call that is not exact or, in an estimate, the first sign of a gap."""
    system_prompts_kept: bool | None = None
    """Whether every system prompt that was sent is stored. None if none was, or in an estimate."""
    tool_schemas_kept: bool | None = None
    """The same for the definition of every tool that was offered."""
    last_reply_kept: bool | None = None
    """Whether the reply to the last call is stored. None if the recording lacks that reply."""


class Interval(Struct, frozen=True):
    """Where the full scan's figure lies, with 95% confidence."""

    low: int
    high: int


class Sample(Struct, frozen=True):
    """How an estimate was made. The same seed on the same store gives the same estimate."""

    seed: int
    runs: int
    """How many runs of records were read."""
    bytes: int
    """What their records take, once decompressed."""
    intervals: dict[str, Interval] = {}
    """For the estimates outside breakdowns and findings, such as "records" and "channels.state"."""
    content_duplication: float | None = None
    """Within what was read. The whole store's is likely to be higher."""
    notes: list[str] = []
    """What this sample could not show, each as a sentence."""


class Share(Struct, frozen=True):
    """One row of a breakdown. Its children, where it has any, sum to it."""

    name: str
    bytes: int
    by: Dimension
    children: list["Share"] = []
    count: int | None = None
    """How many records it has, where that is known. In or beneath a path's row, how many values."""
    largest: int | None = None
    """The size of the largest of them, once decompressed."""
    interval: Interval | None = None
    """Around `bytes`, where that is estimated from a sample. None where it is exact."""


class RepeatLocation(Struct, frozen=True):
    """One place where a repeated value is, and how many times."""

    file: str
    table: str
    path: str
    count: int


class Repeat(Struct, frozen=True):
    """A value that is stored more than once."""

    size: int
    copies: int
    wasted: int
    places: list[RepeatLocation]
    files: int
    content: str | None = None
    """Its beginning, only when asked for."""


class Undecoded(Struct, frozen=True):
    """Bytes that could not be read or decoded: why, and where."""

    reason: Reason
    detail: str
    file: str
    table: str
    path: str
    bytes: int
    count: int


class Finding(Struct, frozen=True):
    """One reason why the store is big or at risk, and what to do about it."""

    kind: str
    bytes: int
    """What the cause takes up. No byte counts toward two findings."""
    recoverable: int | None
    """What the remedy could win back, where that can be told."""
    tool: str
    evidence: str
    remedy: str
    """`now` and `prevention` together."""
    cost: str
    command: str | None = None
    """The remedy as a shell command, where it is one."""
    place: str = ""
    """Where it is: a table or a pattern for files, then " › " and a path inside the records."""
    frees: int | None = None
    """The bytes that `command` gives back, within 10%, where that can be promised."""
    now: str = ""
    """What to do about what is stored already, which `command` does. Empty if nothing helps."""
    prevention: str = ""
    """What stops or slows the growth. Empty if nothing does."""
    alternative: str = ""
    """What to do in place of `now`, where there is a second way."""
    alternative_command: str | None = None
    interval: Interval | None = None
    """Around `bytes`, where that is estimated from a sample. None where it is exact."""


class Growth(Struct, frozen=True):
    """The fit over the cumulative record sizes of the store's largest conversation."""

    alpha: float
    session: str
    table: str
    records: int
    bytes: int
    forecast: dict[str, int]
    """Its bytes at "2x" and "10x" the records."""
    bytes_per_day: int | None
    """The whole store's rate over its last 30 days, where it spans at least two."""
    rejected_alpha: float | None = None
    """A fit that the records did not bear out. `alpha` is then 1, and is not itself a fit."""


class Database(Struct):
    """A PostgreSQL database or one of its tables. TOAST compression sets the three apart."""

    name: str
    logical: int | None
    stored: int | None
    on_disk: int
    indexes: int
    """Their part of `on_disk`."""
    rows: int | None
    tables: list["Database"] = []
    added: int | None = None
    """`on_disk`, less what it was at the baseline. None without a baseline of this database."""
    without_expiry: int | None = None
    """On Redis, the part of `on_disk` in keys that have no time to live."""


class Footprint(Struct, frozen=True, kw_only=True):
    """What `scan` found. A metric that could not be computed is None, with its reason under
    `unavailable`."""

    schema_version: int = SCHEMA_VERSION
    sources: list[str]
    complete: bool
    """False where something could not be read, or was past a limit."""
    files: int
    records: int | None
    tools: list[str]
    bytes: Bytes
    channels: Channels
    duplication: Duplication
    content: Content | None
    echo: Echo
    compressibility: Compressibility
    reconstructability: Reconstructability = field(default_factory=Reconstructability)
    growth: Growth | None = None
    breakdown: list[Share]
    outline: list[Share] = []
    """The total by session, then by table and path. Empty unless the scan was asked for it."""
    findings: list[Finding] = []
    healthy: bool | None = None
    """Whether no waste was found. None where the store was not decoded, or not all of it."""
    summary: str | None = None
    """Why the store is as big as it is, in a sentence or two."""
    repeats: list[Repeat] = []
    undecoded: list[Undecoded]
    databases: list[Database] = []
    sample: Sample | None = None
    """None unless the figures are estimates. A store that is small enough is read whole."""
    unavailable: dict[str, str]
    warnings: list[str]
    parameters: dict[str, int | float | str | list[str]]
    versions: dict[str, str]


def why_missing(footprint: Footprint, metric: str) -> str:
    return footprint.unavailable.get(metric, "it was not measured")
