"""A database's URL, and a name for it that holds no secret."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from agentfootprint.core.errors import UsageError
from agentfootprint.core.extras import require

_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)  # SQLAlchemy names a driver.
_MALFORMED = (
    "The PostgreSQL URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and "
    "percent-encode any of @ / ? # % in the password, or set PGPASSWORD instead."
)


@dataclass(frozen=True)
class Address:
    name: str
    url: str = field(repr=False)


def is_postgres_url(text: object) -> bool:
    return isinstance(text, str) and bool(_SCHEME.match(text))


def parse_address(text: str) -> Address:
    require("psycopg", "postgres")
    from psycopg import Error, conninfo

    rest = _SCHEME.sub("", text, count=1)
    user, at, place = rest.rpartition("@")
    # libpq would take part of such a password for the host, and print it in its errors.
    if any(mark in user for mark in "@/?"):
        raise UsageError(_MALFORMED)
    url = f"postgresql://{rest}"
    try:
        conninfo.conninfo_to_dict(url)
        parts = urlsplit(f"postgresql://{place}")
    except (Error, ValueError):
        raise UsageError(_MALFORMED) from None  # Their messages quote the URL.
    query = dict(parse_qsl(parts.query))
    host = parts.netloc or query.get("host", "")
    return Address(f"postgresql://{user.partition(':')[0]}{at}{host}{parts.path}", url)


def parse_settings(text: str) -> Address:
    """libpq's other spelling: `host=… dbname=…`."""
    require("psycopg", "postgres")
    from psycopg import Error, conninfo

    try:
        found = conninfo.conninfo_to_dict(text)
    except Error:
        raise UsageError("The PostgreSQL connection string is malformed.") from None
    user = f"{found['user']}@" if "user" in found else ""
    host = ":".join(str(found[key]) for key in ("host", "port") if key in found)
    return Address(f"postgresql://{user}{host}/{found.get('dbname', '')}", text)
