"""The database servers that a URL can name, and what messages and advice need to know of each."""

from typing import NamedTuple


class ServerProduct(NamedTuple):
    """A kind of database server. `sources.servers.kinds` has the code that reads it."""

    key: str
    """Its name in remedies' keys, such as "free-pages:postgres"."""
    title: str
    schemes: tuple[str, ...]
    reclaim: str
    """How the space of deleted records comes back, as a sentence."""
    record_limit: int
    """The bytes of the largest record that it takes, unless it was configured otherwise."""
    record: str = "row"
    table: str = "table"
    has_free_pages: bool = True
    can_be_pruned: bool = False
    page_slack: float = 1.5
    """How many times their own size a healthy table's records may take."""
    spare_bytes: int = 10 * 8192
    """What a healthy table may take beyond that."""


POSTGRES = ServerProduct(
    "postgres",
    "PostgreSQL",
    ("postgresql", "postgres"),
    "Space returns only after VACUUM FULL.",
    1_000_000_000,
    can_be_pruned=True,
)
MONGODB = ServerProduct(
    "mongodb",
    "MongoDB",
    ("mongodb",),
    "The space is reused, and returns to the disk only after the compact command.",
    16 << 20,
    record="document",
    table="collection",
    can_be_pruned=True,
)
REDIS = ServerProduct(
    "redis",
    "Redis",
    ("redis", "rediss", "valkey", "valkeys"),
    "The server reuses the memory at once.",
    512 << 20,
    record="value",
    table="key pattern",
    has_free_pages=False,
)
MYSQL = ServerProduct(
    "mysql",
    "MySQL",
    ("mysql", "mariadb"),
    "Space returns only after OPTIMIZE TABLE.",
    1 << 30,
    page_slack=3,  # Pages split in half, and a long value has whole pages to itself.
    spare_bytes=12 << 20,  # InnoDB reserves several extents ahead.
)

PRODUCT_OF_SCHEME = {
    scheme: product for product in (POSTGRES, MONGODB, REDIS, MYSQL) for scheme in product.schemes
}


def product_of(server_name: str) -> ServerProduct:
    """The product of a `Server`, by its name. Such a name is a URL, so saved results have it."""
    return PRODUCT_OF_SCHEME[server_name.partition(":")[0].partition("+")[0].lower()]
