"""Where a store's own key meets LangGraph's encrypting serialiser."""

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from agentfootprint.sources.compact.codec import Codec


def serde_for_writing(serde: SerializerProtocol, codec: Codec) -> SerializerProtocol:
    """The serialiser for values that go into the compact tables.

    Ciphertext never repeats, so a store that encrypts by itself takes values from the serialiser
    inside an `EncryptedSerializer`. The outer one reads both kinds, and still writes stock threads.
    """
    if codec.key_check and isinstance(serde, EncryptedSerializer):
        return serde.serde
    return serde
