"""How a store names its pieces and packs its bodies: in the clear, or under a key."""

from collections.abc import Sequence

from agentfootprint.core.errors import DamageError
from agentfootprint.sources.compact.recipes import digest_of, pack_literals, unpack_literals

ENCRYPTED = b"\xc1"
"""How an encrypted body begins. Neither msgpack nor a zstd frame can begin so."""


class Codec:
    """The codec of a plain store, and the base of a keyed store's.

    Only `body` cells and digests depend on the codec. Seals, `refs` and holds do not, so a thread
    can be copied or deleted without a key.
    """

    key_check: str | None = None
    """What a database records to recognise its key. A plain store has none."""

    def digest(self, content: bytes | memoryview) -> bytes:
        """The name under which a piece is stored."""
        return digest_of(content)

    def pack(self, literals: Sequence[bytes], refs: bytes, *, compress: bool = True) -> bytes:
        """The `body` cell that holds these literals, for the row that has these `refs`."""
        return pack_literals(literals, compress=compress)

    def unpack(self, body: bytes, refs: bytes, most_bytes: int) -> list[bytes]:
        """The literals in a `body` cell. Raises DamageError if it is not as it was packed."""
        if is_encrypted(body):
            raise DamageError("its content is encrypted, and no key was given")
        return unpack_literals(body, most_bytes)


PLAIN = Codec()


def is_encrypted(body: object) -> bool:
    """Whether a `body` cell, which in a damaged SQLite file may be of any type, needs a key."""
    return isinstance(body, bytes) and body.startswith(ENCRYPTED)
