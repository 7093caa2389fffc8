"""The codec of a store that has a key, and telling whether a key is that store's."""

import os
import re
from collections.abc import Mapping, Sequence

from blake3 import blake3

from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.extras import require
from agentfootprint.core.units import plural
from agentfootprint.sources.compact.codec import ENCRYPTED, PLAIN, Codec, is_encrypted
from agentfootprint.sources.compact.recipes import DIGEST_BYTES, pack_literals, unpack_literals
from agentfootprint.sources.compact.settings import KEY_CHECK

KEY_BYTES = 32
KEY_VARIABLE = "AGENTFOOTPRINT_CHECKPOINT_KEY"
"""Where the commands find a store's key. A saver takes only the one that it is passed."""
NEW_KEY_VARIABLE = "AGENTFOOTPRINT_NEW_CHECKPOINT_KEY"
"""Where `migrate` finds the key for a copy, if it is to have another."""

_NONCE_BYTES = 12
_HEADER_BYTES = len(ENCRYPTED) + _NONCE_BYTES
_CHECK_BYTES = 16


class KeyedCodec(Codec):
    """Names pieces by a keyed hash, and encrypts each body once it is compressed.

    The cipher is AES-256-GCM-SIV. Plain GCM allows 2³² random nonces under one key, which a busy
    service would use up.
    """

    def __init__(self, key: bytes) -> None:
        require("cryptography", "encryption")
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

        self._naming_key = _derive(key, "digests", KEY_BYTES)
        self._cipher = AESGCMSIV(_derive(key, "bodies", KEY_BYTES))
        self._invalid_tag = InvalidTag
        self.key_check = _derive(key, "check", _CHECK_BYTES).hex()

    def digest(self, content: bytes | memoryview) -> bytes:
        return blake3(content, key=self._naming_key).digest(DIGEST_BYTES)

    def pack(self, literals: Sequence[bytes], refs: bytes, *, compress: bool = True) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        packed = pack_literals(literals, compress=compress)
        return ENCRYPTED + nonce + self._cipher.encrypt(nonce, packed, refs)

    def unpack(self, body: bytes, refs: bytes, most_bytes: int) -> list[bytes]:
        if not is_encrypted(body):
            raise DamageError("its content is not encrypted, though the database has a key")
        nonce, ciphertext = body[len(ENCRYPTED) : _HEADER_BYTES], body[_HEADER_BYTES:]
        try:
            packed = self._cipher.decrypt(nonce, ciphertext, refs)
        except (self._invalid_tag, ValueError):
            raise DamageError("its content was altered, or encrypted with another key") from None
        return unpack_literals(packed, most_bytes)


def _derive(key: bytes, purpose: str, length: int) -> bytes:
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    info = f"agentfootprint checkpoints 2 {purpose}".encode()
    return HKDF(SHA256(), length, salt=None, info=info).derive(key)


def codec_for(key: bytes | None) -> Codec:
    """The codec for a caller's key, or the plain one for None. No error repeats the key."""
    if key is None:
        return PLAIN
    if not isinstance(key, bytes | bytearray | memoryview):
        raise TypeError(
            f"The key must be {KEY_BYTES} bytes, not {type(key).__name__}. "
            "For one that is written in hexadecimal, pass bytes.fromhex(text)."
        )
    if len(key := bytes(key)) != KEY_BYTES:
        raise ValueError(
            f"The key must be {KEY_BYTES} bytes, not {len(key)}. "
            f"Make one with secrets.token_bytes({KEY_BYTES})."
        )
    return KeyedCodec(key)


def check_key(settings: Mapping[str, str], codec: Codec, name: str) -> None:
    """Raise unless `codec` is that of the store with these settings. `name` is for the message."""
    stored = settings.get(KEY_CHECK)
    if stored == codec.key_check:
        return
    if stored is None:
        raise UsageError(
            f"{name} is not encrypted, and a key was given. Leave the key out, or make an "
            "encrypted copy: run agentfootprint migrate with the key in "
            f"{NEW_KEY_VARIABLE} alone."
        )
    if codec.key_check is None:
        raise UsageError(
            f"{name} is encrypted, and no key was given. A saver takes it as key=, "
            f"and a command from {KEY_VARIABLE}."
        )
    raise UsageError(f"{name} is encrypted with another key than the one given.")


def key_from_environment(variable: str = KEY_VARIABLE) -> bytes | None:
    """The key that a variable holds in hexadecimal, or None if the variable is not set.

    An empty one is refused: it is what a failed `$(cat key)` leaves, and taking it for no key would
    leave data in plain text.
    """
    if (text := os.environ.get(variable)) is None:
        return None
    digits = text.removeprefix("\ufeff").strip()
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * KEY_BYTES}}}", digits):
        raise UsageError(
            f"{variable} must be {2 * KEY_BYTES} hexadecimal digits, as key.hex() gives them. "
            f"It has {plural(len(digits), 'character')}"
            f"{', and not all are such digits' if len(digits) == 2 * KEY_BYTES else ''}."
        )
    return bytes.fromhex(digits)
