"""Values as LangGraph's `EncryptedSerializer` stores them.

It encrypts a value's bytes, and adds the cipher's name to its type, as in "msgpack+aes". So a value
can be encrypted or decrypted without being deserialised.
"""

import os
import pkgutil
from functools import cached_property
from typing import TYPE_CHECKING

from agentfootprint.core.errors import UsageError
from agentfootprint.core.extras import require
from agentfootprint.sources.compact.channels import BY_CHANNEL, join, separate
from agentfootprint.sources.compact.records import SerialisedValue

if TYPE_CHECKING:
    from langgraph.checkpoint.serde.base import CipherProtocol

AES_KEY_VARIABLE = "LANGGRAPH_AES_KEY"
CIPHER_VARIABLE = "AGENTFOOTPRINT_STOCK_CIPHER"

_HOW_TO_GIVE = f"Set {AES_KEY_VARIABLE}, or name the application's cipher in {CIPHER_VARIABLE}."
_WITHOUT_CONTENT = ("", "empty")  # Types that a stock saver writes by itself, never encrypted.


class StockCipher:
    """The base, which leaves every value as it is."""

    @staticmethod
    def from_environment() -> "StockCipher":
        return _ApplicationCipher()

    def decrypt(self, value: SerialisedValue) -> SerialisedValue:
        """The value without LangGraph's encryption."""
        return value

    def encrypt(self, value: SerialisedValue) -> SerialisedValue:
        """The value as the application's serialiser would have stored it."""
        return value

    def check_can_encrypt(self, alternative: str) -> None:
        """Raise if `encrypt` would. `alternative` is a sentence that ends the message."""

    def for_target(self) -> "StockCipher":
        """The same cipher, for tables in which a value in plain text is a mistake."""
        return self


NO_CIPHER = StockCipher()


class _ApplicationCipher(StockCipher):
    """The cipher that the environment names. A store with no encrypted rows needs none."""

    def __init__(self, *, allows_plain: bool = True) -> None:
        self._allows_plain = allows_plain

    def for_target(self) -> StockCipher:
        return _ApplicationCipher(allows_plain=False)

    @cached_property
    def _cipher(self) -> "CipherProtocol | None":
        if name := os.environ.get(CIPHER_VARIABLE, "").strip():
            return _import_cipher(name)
        return _default_cipher() if os.environ.get(AES_KEY_VARIABLE) else None

    def decrypt(self, value: SerialisedValue) -> SerialisedValue:
        if value.type == BY_CHANNEL and (channels := separate(value)):
            values = {name: self.decrypt(each) for name, each in channels.values.items()}
            return join(channels._replace(values=values))
        kind, plus, cipher_name = value.type.partition("+")
        if not plus:
            if not self._allows_plain and kind not in _WITHOUT_CONTENT:
                raise UsageError("The target has rows that are not encrypted. Name a new one.")
            return value
        if self._cipher is None:
            raise UsageError(
                f"The source has rows that LangGraph encrypted ({value.type!r}), and they must be "
                f"decrypted to share their content. {_HOW_TO_GIVE}"
            )
        try:
            return SerialisedValue(kind, self._cipher.decrypt(cipher_name, value.data))
        except Exception as error:  # noqa: BLE001
            # An application's cipher may raise anything, and its words may hold the key.
            raise UsageError(
                f"A row that LangGraph encrypted ({value.type!r}) cannot be decrypted "
                f"({type(error).__name__}): the key or the cipher is not the application's, or "
                f"the row is damaged. {_HOW_TO_GIVE}"
            ) from None

    def encrypt(self, value: SerialisedValue) -> SerialisedValue:
        if value.type in _WITHOUT_CONTENT or "+" in value.type:
            return value
        cipher_name, data = self._for_writing().encrypt(value.data)
        return SerialisedValue(f"{value.type}+{cipher_name}", data)

    def check_can_encrypt(self, alternative: str) -> None:
        self._for_writing(alternative)

    def _for_writing(self, alternative: str = "") -> "CipherProtocol":
        if self._cipher is None:
            problem = "The stock rows are to be encrypted too, and no key was given for them."
            raise UsageError(f"{problem} {_HOW_TO_GIVE} {alternative}".rstrip())
        return self._cipher


def _default_cipher() -> "CipherProtocol":
    """LangGraph's own cipher, which reads its key from the environment."""
    require("langgraph", "langgraph")
    require("Crypto", "encryption")
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

    try:
        return EncryptedSerializer.from_pycryptodome_aes().cipher
    except ValueError:
        raise UsageError(f"{AES_KEY_VARIABLE} must be text of 16, 24 or 32 bytes.") from None


def _import_cipher(name: str) -> "CipherProtocol":
    """The cipher, or the cipher of the serialiser, that `module:attribute` names."""
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        # Neither the name nor the error's words are repeated, in case a key was put there.
        raise UsageError(
            f"What {CIPHER_VARIABLE} names cannot be imported ({type(error).__name__}). "
            "Give module:attribute, with the module installed or on PYTHONPATH."
        ) from None
    cipher: CipherProtocol = getattr(found, "cipher", found)
    if isinstance(cipher, type) or not (hasattr(cipher, "encrypt") and hasattr(cipher, "decrypt")):
        raise UsageError(
            f"{CIPHER_VARIABLE} must name an EncryptedSerializer, or a cipher object that has "
            "encrypt and decrypt."
        )
    return cipher
