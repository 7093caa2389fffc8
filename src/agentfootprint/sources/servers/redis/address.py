"""A Redis database's address, and a name for it that holds no secret."""

from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from agentfootprint.core.errors import UsageError

PASSWORD_VARIABLE = "REDISCLI_AUTH"

Transport = Literal["tcp", "tls", "unix"]

_TRANSPORTS: dict[str, Transport] = {
    **dict.fromkeys(("redis", "valkey"), "tcp"),
    **dict.fromkeys(("rediss", "valkeys"), "tls"),
    **dict.fromkeys(("redis+unix", "valkey+unix"), "unix"),
}
_DEFAULT_PORT = 6379
_LONGEST_TIMEOUT = 86_400
_TIMEOUTS = ("socket_timeout", "socket_connect_timeout")
_TLS_SETTINGS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_cert_reqs")
_SECRETS = ("password", "ssl_password")
# An application's own URL often has these. They tune its client, and say nothing of the server.
_IGNORED = (
    "client_name",
    "decode_responses",
    "encoding",
    "health_check_interval",
    "max_connections",
    "protocol",
    "retry_on_timeout",
    "socket_keepalive",
)
_MALFORMED = (
    "The Redis URL is malformed. Write redis://USER@HOST:PORT/NUMBER, or rediss:// for TLS, or "
    f"redis+unix:///PATH?db=NUMBER, and set {PASSWORD_VARIABLE}. A password within the URL must "
    "have any of / ? # % [ ] percent-encoded."
)


@dataclass(frozen=True)
class RedisAddress:
    """Where a Redis database is, and how to name it without its password."""

    name: str
    """A URL with every setting but the secrets."""
    transport: Transport
    options: dict[str, Any] = field(repr=False)
    """What the driver's connection is given. Never print them."""


def parse_address(text: str) -> RedisAddress:
    try:
        return _parse(urlsplit(text.strip()))
    except ValueError:
        raise UsageError(_MALFORMED) from None  # Its message may quote the password.


def _parse(url: SplitResult) -> RedisAddress:
    transport = _TRANSPORTS.get(url.scheme)
    # An unescaped mark in a password ends the host early, and leaves the password's rest behind it.
    has_spilled = "@" in url.query.partition("=")[0] or (transport != "unix" and "@" in url.path)
    if transport is None or has_spilled or url.fragment:
        raise ValueError
    query = {name: value for name, value in parse_qsl(url.query) if name not in _IGNORED}
    options = _options_in(query, transport)
    if url.username:
        options["username"] = unquote(url.username)
    if url.password:
        options["password"] = unquote(url.password)

    user = f"{url.username}@" if url.username else ""
    public = {name: value for name, value in query.items() if name not in _SECRETS}
    if transport == "unix":
        if url.hostname or not url.path:
            raise ValueError
        options["path"], place = unquote(url.path), url.path
    else:
        if not url.hostname:
            raise ValueError
        if number := url.path.strip("/"):
            options.setdefault("db", _database_number(number))
        public.pop("db", None)
        options.update(host=url.hostname, port=url.port or _DEFAULT_PORT)
        host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
        place = f"{host}:{options['port']}/{options.get('db', 0)}"
    settings = f"?{urlencode(public, safe='/')}" if public else ""
    return RedisAddress(f"{url.scheme}://{user}{place}{settings}", transport, options)


def _options_in(query: dict[str, str], transport: Transport) -> dict[str, Any]:
    known = ("db", "username", "password", *_TIMEOUTS, *_TLS_SETTINGS * (transport == "tls"))
    if not set(query) <= set(known):
        # The setting is not named, since it may be the end of a password.
        raise UsageError(f"The Redis URL has an unknown setting. It may have: {', '.join(known)}.")
    options: dict[str, Any] = dict(query)
    if "db" in query:
        options["db"] = _database_number(query["db"])
    for name in query.keys() & _TIMEOUTS:
        options[name] = float(query[name])
        if not 0 < options[name] <= _LONGEST_TIMEOUT:
            raise UsageError(f"{name} must be above 0 and at most {_LONGEST_TIMEOUT:,} seconds.")
    if transport == "tls":
        check = options["ssl_cert_reqs"] = query.get("ssl_cert_reqs", "required").lower()
        if check not in ("required", "optional", "none"):
            raise UsageError("ssl_cert_reqs must be required, optional or none.")
        options["ssl_check_hostname"] = check != "none"
    return options


def _database_number(text: str) -> int:
    if not text.isdecimal():
        raise ValueError
    return int(text)
