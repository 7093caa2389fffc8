"""A MySQL database's address, and a name for it that holds no secret."""

import os
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from agentfootprint.core.errors import UsageError

DEFAULT_PORT = 3306

_DEFAULT_READ_TIMEOUT = 300
_SSL_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_SETTINGS = ("unix_socket", "read_timeout", "ssl_mode", "ssl_ca", "ssl_cert", "ssl_key")
_IGNORED = ("charset",)  # Applications' URLs often have it. Text is always read as UTF-8.
_MALFORMED = (
    "The MySQL URL is malformed. Write mysql://USER@HOST:PORT/DATABASE and set MYSQL_PWD. "
    "A password within the URL must have any of @ / ? # % percent-encoded."
)


@dataclass(frozen=True)
class MySqlAddress:
    """Where a MySQL database is, and how to name it without its password."""

    name: str
    """A URL with every setting but the password, so it connects once MYSQL_PWD is set."""
    host: str
    port: int
    user: str
    database: str
    password: bytes = field(repr=False)
    read_timeout: int
    """For how many seconds the server may stay silent."""
    ssl_mode: str
    unix_socket: str | None
    ssl_ca: str | None
    ssl_cert: str | None
    ssl_key: str | None


def parse_address(url: str) -> MySqlAddress:
    """The address in a URL. No message quotes the URL, since any part may be a stray password."""
    scheme, _, rest = url.strip().partition("://")
    login, at, place = rest.rpartition("@")
    if any(mark in login for mark in "@/?") or "#" in place:
        raise UsageError(_MALFORMED)
    try:
        parts = urlsplit(f"//{place}")
        port = DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        raise UsageError(_MALFORMED) from None
    database = unquote(parts.path.strip("/"))
    if not database:
        raise UsageError("The MySQL URL names no database. Write mysql://USER@HOST:PORT/DATABASE.")

    user, _, password = login.partition(":")
    pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
    query = {name.lower().replace("-", "_"): value for name, _, value in pairs}
    password = query.pop("password", password)
    settings = {name: unquote(value) for name, value in query.items() if name not in _IGNORED}
    if not settings.keys() <= set(_SETTINGS):
        raise UsageError(
            f"The MySQL URL has a setting that is not known. Known are: {', '.join(_SETTINGS)}."
        )
    shown = "&".join(f"{name}={quote(value)}" for name, value in settings.items())
    public = f"{user}{at}{parts.netloc}/{quote(database, safe='')}?{shown}".removesuffix("?")
    return MySqlAddress(
        name=f"{scheme.lower().partition('+')[0]}://{public}",  # SQLAlchemy names a driver.
        host=parts.hostname or "localhost",
        port=port,
        user=unquote(user),
        database=database,
        password=unquote_to_bytes(password) or os.fsencode(os.environ.get("MYSQL_PWD", "")),
        read_timeout=_read_timeout(settings),
        ssl_mode=_ssl_mode(settings),
        unix_socket=settings.get("unix_socket"),
        ssl_ca=settings.get("ssl_ca"),
        ssl_cert=settings.get("ssl_cert"),
        ssl_key=settings.get("ssl_key"),
    )


def _read_timeout(settings: dict[str, str]) -> int:
    text = settings.get("read_timeout", str(_DEFAULT_READ_TIMEOUT))
    if not (text.isdecimal() and len(text) <= 6 and int(text)):
        raise UsageError("The MySQL URL's read_timeout must be from 1 to 999999 whole seconds.")
    return int(text)


def _ssl_mode(settings: dict[str, str]) -> str:
    """The mode as MySQL's own client chooses it: naming an authority means checking against it."""
    implied = "REQUIRED" if "ssl_cert" in settings else "PREFERRED"
    mode = settings.get("ssl_mode", "VERIFY_CA" if "ssl_ca" in settings else implied).upper()
    if mode not in _SSL_MODES:
        raise UsageError(f"The MySQL URL's ssl_mode must be one of {', '.join(_SSL_MODES)}.")
    return mode
