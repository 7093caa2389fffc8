"""A MongoDB database's address, and a name for it that holds no secret."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from agentfootprint.core.errors import UsageError

PASSWORD_VARIABLE = "MONGODB_PASSWORD"

_URL = re.compile(
    r"(?P<scheme>mongodb(?:\+srv)?)://(?:(?P<user>[^:@/?]*)(?::(?P<password>[^@/?]*))?@)?"
    r"(?P<hosts>[^@/?]+)(?:/(?P<database>[^@/?]*))?(?:\?(?P<query>[^@]*))?",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?:\[[\w:.%]+\]|[\w.%-]+)(?::\d{1,5})?")
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})")
# The mechanism's properties may hold a session token.
_SECRET_OPTION = re.compile(r"[^=]*(password|secret|token|authMechanismProperties)", re.IGNORECASE)
_MALFORMED = (
    "The MongoDB URL is malformed. Write mongodb://USER@HOST:PORT/DATABASE and set "
    f"{PASSWORD_VARIABLE}. A password within the URL must have any of @ / ? % percent-encoded."
)


@dataclass(frozen=True)
class MongoAddress:
    """Where a MongoDB database is, and how to name it without its password."""

    name: str
    """A URL with every option but the secrets, so it connects once MONGODB_PASSWORD is set."""
    database: str
    """Empty if the URL names none."""
    url: str = field(repr=False)
    """What the driver is given. Never print it."""

    def __str__(self) -> str:
        return self.name


def parse_address(text: str) -> MongoAddress:
    """The address in a mongodb:// or mongodb+srv:// URL. Nothing is looked up on the network."""
    parts = _URL.fullmatch(text.strip())
    # The driver would take part of a password with such marks for the host, and print it.
    if not parts or _BAD_ESCAPE.search(text):
        raise UsageError(_MALFORMED)
    if not all(map(_HOST.fullmatch, parts["hosts"].split(","))):
        raise UsageError(_MALFORMED)
    scheme, user, database = parts["scheme"].lower(), parts["user"], parts["database"] or ""
    options = [option for option in re.split("[&;]", parts["query"] or "") if option]
    public = [option for option in options if not _SECRET_OPTION.match(unquote(option))]
    password = parts["password"] or quote(os.environ.get(PASSWORD_VARIABLE, ""), safe="")

    def url(login: str | None, query: list[str]) -> str:
        place = f"{scheme}://{f'{login}@' if login else ''}{parts['hosts']}/{database}"
        return f"{place}?{'&'.join(query)}" if query else place

    login = f"{user}:{password}" if user and password else user
    return MongoAddress(url(user, public), unquote(database), url(login, options))
