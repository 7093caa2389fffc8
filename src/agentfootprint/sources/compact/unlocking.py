"""The codec with which a command reads a store. A command takes its key from the environment."""

from agentfootprint.core.errors import UsageError
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.keys import KEY_VARIABLE, codec_for, key_from_environment
from agentfootprint.sources.compact.settings import KEY_CHECK, read_settings
from agentfootprint.sources.sql import Sql


class NoKeyError(UsageError):
    """The content is encrypted, and its key is not at hand. The message is a clause about "it"."""


def key_check_of(sql: Sql, name: str = "It") -> str | None:
    """What a store knows its key by, or None if it is plain. Raises if its format is unknown."""
    return read_settings(sql, name).get(KEY_CHECK)


def unlock(key_check: str | None) -> Codec:
    """The codec for content with this key check, or else NoKeyError.

    Plain content ignores the environment, since one command may read many stores.
    """
    if key_check is None:
        return PLAIN
    try:
        codec = codec_for(key_from_environment())
    except UsageError as error:
        raise NoKeyError(f"it is encrypted: {str(error).rstrip('.')}") from None
    if codec.key_check is None:
        raise NoKeyError(f"it is encrypted, and {KEY_VARIABLE} is not set")
    if codec.key_check != key_check:
        raise NoKeyError(f"it is encrypted with another key than the one in {KEY_VARIABLE}")
    return codec
