"""What a user named: a local path, or an address that may hold a password.

An address is never put in a message or a result as it was typed. Parse it here, print the
`Operand`, and call `reveal` only to hand it to the library that connects.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.core.masking import mask_secrets
from agentfootprint.core.server_products import POSTGRES, PRODUCT_OF_SCHEME

StrPath = str | os.PathLike[str]


class Kind(Enum):
    """What an operand names. The values are worded for messages."""

    PATH = "a local path"
    POSTGRES = "a PostgreSQL address"
    SERVER = "a MongoDB, Redis or MySQL address"
    BUCKET = "an s3://, az:// or gs:// address"
    WEB = "an http:// or https:// address"
    SCHEDULER = "a Dask address"
    UNKNOWN = "an address of an unknown kind"


_KIND_OF_SCHEME = {
    **dict.fromkeys(PRODUCT_OF_SCHEME, Kind.SERVER),
    **dict.fromkeys(POSTGRES.schemes, Kind.POSTGRES),
    **dict.fromkeys(("s3", "az", "gs"), Kind.BUCKET),
    **dict.fromkeys(("http", "https"), Kind.WEB),
    **dict.fromkeys(("tcp", "tls", "ws", "wss", "ucx", "inproc"), Kind.SCHEDULER),
}

# One letter would be a Windows drive. JDBC puts one scheme before another.
_SCHEME = r"\s*(?P<scheme>(?:jdbc:)?[a-z][\w+.-]+):"
_URL = re.compile(_SCHEME + "//", re.IGNORECASE)
_URL_AS_PATH = re.compile(_SCHEME + r"[/\\]", re.IGNORECASE)

# libpq's other spelling. A lone `host=web1` is more likely a folder of partitioned data.
_SETTING = r"(?:host|hostaddr|port|dbname|user|service|sslmode|options)\s*="
_SETTINGS = re.compile(
    rf"(?:.*\s)?password\s*=|\s*{_SETTING}.*\s\w+\s*=|\s*dbname\s*=[^/\\]*$", re.DOTALL
)


@dataclass(frozen=True, repr=False)
class Operand:
    """A path or an address. Neither `str` nor `repr` shows a password or a token."""

    kind: Kind
    _text: str

    def __str__(self) -> str:
        return mask_secrets(self._text) if self.is_address else self._text

    def __repr__(self) -> str:
        return f"Operand({self.kind.name}, {str(self)!r})"

    @property
    def is_address(self) -> bool:
        return self.kind is not Kind.PATH

    def reveal(self) -> str:
        """The operand as it was given, secrets and all."""
        return self._text


def parse_operand(given: StrPath) -> Operand:
    """Tell what `given` names.

    Raises:
        UsageError: It is an address that `Path` has spoiled, by making one slash of two.
    """
    text = os.fspath(given)
    if scheme := scheme_of(text):
        return Operand(_KIND_OF_SCHEME.get(scheme, Kind.UNKNOWN), text.lstrip())
    if _is_spoiled_url(text):
        raise UsageError(
            f"{mask_secrets(text)} looks like an address that has lost a slash. Write SCHEME://, "
            "and in Python pass it as a str, not a Path."
        )
    if _is_settings(text):
        return Operand(Kind.POSTGRES, text)
    return Operand(Kind.PATH, text)


def is_address(given: StrPath) -> bool:
    """Whether `given` is an address of any kind, even one that has been through `Path`."""
    text = os.fspath(given)
    return bool(_URL.match(text)) or _is_spoiled_url(text) or _is_settings(text)


def local_path(given: StrPath, role: str) -> Path:
    """`given` as a path, where no address will do.

    Args:
        role: What the operand is for, worded to begin a sentence: "--inputs", "A baseline's path".
    """
    if is_address(given):
        shown = mask_secrets(os.fspath(given))
        raise UsageError(f"{role} must be a local path, but {shown} is an address.")
    return Path(given)


def remote_address(given: StrPath, role: str, *kinds: Kind) -> Operand:
    """`given` as an address of one of `kinds`, where no path will do."""
    operand = parse_operand(given)
    if operand.kind not in kinds:
        wanted = " or ".join(kind.value for kind in kinds)
        shown = mask_secrets(str(operand))  # What lacks its scheme passes for a path.
        raise UsageError(f"{role} must be {wanted}, but {shown} is {operand.kind.value}.")
    return operand


def scheme_of(text: str) -> str:
    """A URL's scheme in lower case, or "" if `text` is no URL."""
    url = _URL.match(text)
    # SQLAlchemy adds a driver's name, as in postgresql+psycopg.
    return url["scheme"].lower().partition("+")[0] if url else ""


def one_or_many(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    """For a function that takes several paths, so that one alone is not read letter by letter."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _is_spoiled_url(text: str) -> bool:
    """`Path("s3://bucket")` is `s3:/bucket`. But a folder's name may end in a colon, too."""
    start = _URL_AS_PATH.match(text)
    if start is None:
        return False
    return mask_secrets(text) != text or not os.path.lexists(f"{start['scheme']}:")


def _is_settings(text: str) -> bool:
    return bool(_SETTINGS.match(text)) and not os.path.lexists(text)
