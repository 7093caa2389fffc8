"""The keys that a migration is given, and what they make of its target.

They come from the environment, since other users of a machine can read a command line.
"""

import os
from dataclasses import dataclass
from typing import Self

from agentfootprint.checkpointer.migration.stock_cipher import NO_CIPHER, StockCipher
from agentfootprint.core.errors import UsageError
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.keys import (
    KEY_VARIABLE,
    NEW_KEY_VARIABLE,
    codec_for,
    key_from_environment,
)

_NO_KEY = "none"


@dataclass(frozen=True)
class Keys:
    """A migration's keys. Without any, values are copied as they are, encrypted or not."""

    codec: Codec = PLAIN
    """That of the compact database: the source, or the target of a stock source."""
    new_codec: Codec | None = None
    """The target's, if it is to differ. `PLAIN` asks for a target that is not encrypted."""

    @classmethod
    def from_environment(cls) -> Self:
        codec = codec_for(key_from_environment())
        if os.environ.get(NEW_KEY_VARIABLE, "").strip().lower() == _NO_KEY:
            return cls(codec, PLAIN)
        new_key = key_from_environment(NEW_KEY_VARIABLE)
        return cls(codec, codec_for(new_key) if new_key else None)

    @property
    def target_codec(self) -> Codec:
        return self.new_codec or self.codec

    @property
    def changes_key(self) -> bool:
        return self.target_codec.key_check != self.codec.key_check

    def stock_cipher(self) -> StockCipher:
        """What stands between LangGraph's encrypted rows and the values in them.

        They are decrypted only for a target that encrypts them again. An application's own key is
        often in the environment, and that alone must never turn its rows into plain text.
        """
        return StockCipher.from_environment() if self.target_codec.key_check else NO_CIPHER

    def check_for_stock_target(self) -> None:
        """Raise unless these keys say how the stock rows are to be written."""
        if self.changes_key and self.target_codec.key_check:
            raise UsageError(f"A stock database has no use for {NEW_KEY_VARIABLE}. Unset it.")
        self.stock_cipher().check_can_encrypt(
            f"To write them in plain text instead, set {NEW_KEY_VARIABLE}={_NO_KEY}."
        )

    def check_for_in_place(self, *, to_stock: bool) -> None:
        """Raise unless these keys suit a conversion within one database, whose key is fixed."""
        if to_stock:
            self.check_for_stock_target()
        elif self.changes_key:
            raise UsageError(
                f"A key cannot be changed in place. Give the database's own in {KEY_VARIABLE}, "
                f"and unset {NEW_KEY_VARIABLE}."
            )


NO_KEYS = Keys()
