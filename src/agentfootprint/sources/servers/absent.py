"""The error for a database that does not exist yet."""

from agentfootprint.core.errors import FootprintError


class NoSuchDatabaseError(FootprintError):
    """The server has no such database, but will make it when the first record is written."""
