"""The scripted model's answers to what clients ask beside the conversation. None is a step."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from agentfootprint.model.protocols.gemini import MODEL_ROUTE, MODELS_ROUTE
from agentfootprint.model.protocols.wire_format import JsonObject
from agentfootprint.model.scripted import MODEL_NAME
from agentfootprint.model.usage import estimate_tokens

# All three makers list their models at one path, so these have the members of each.
_MODEL = {
    "id": MODEL_NAME,
    "object": "model",
    "created": 0,
    "owned_by": "agentfootprint",
    "type": "model",
    "display_name": MODEL_NAME,
    "created_at": "1970-01-01T00:00:00Z",
    "lifecycle": "active",
    "name": f"models/{MODEL_NAME}",
    "supportedGenerationMethods": ["generateContent", "countTokens"],
}
_MODELS = {"object": "list", "data": [_MODEL], "has_more": False, "models": [_MODEL]}


class SideCall(NamedTuple):
    """A route, and the answer to a request's body there."""

    method: str
    route: str
    answer: Callable[[bytes], JsonObject]


def _input_tokens(body: bytes) -> JsonObject:
    return {"input_tokens": estimate_tokens(msgspec.Raw(body))}


SIDE_CALLS = (
    SideCall("POST", "/v1/messages/count_tokens", _input_tokens),
    SideCall(
        "POST",
        "/v1/responses/input_tokens",
        lambda body: _input_tokens(body) | {"object": "response.input_tokens"},
    ),
    SideCall(
        "POST",
        f"{MODEL_ROUTE}:countTokens",
        lambda body: {"totalTokens": estimate_tokens(msgspec.Raw(body))},
    ),
    SideCall("GET", MODELS_ROUTE, lambda _: _MODELS),
    SideCall("GET", MODEL_ROUTE, lambda _: _MODEL),
)
