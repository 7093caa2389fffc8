"""The scripted model's answers to what clients ask beside the conversation. None is a step."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from agentfootprint.model.protocols.gemini import MODEL_ROUTE, MODELS_ROUTE
from agentfootprint.model.protocols.wire_format import JsonObject
from agentfootprint.model.scripted import MODEL_NAME
from agentfootprint.model.usage import estimate_tokens

# OpenAI and Anthropic list their models at one path, so this has the members of both.
_MODEL = {
    "id": MODEL_NAME,
    "object": "model",
    "created": 0,
    "owned_by": "agentfootprint",
    "type": "model",
    "display_name": MODEL_NAME,
    "created_at": "1970-01-01T00:00:00Z",
}
_GOOGLE_MODEL = {
    "name": f"models/{MODEL_NAME}",
    "supportedGenerationMethods": ["generateContent", "countTokens"],
}


class SideCall(NamedTuple):
    """A route, and the answer to a request's body there."""

    method: str
    route: str
    answer: Callable[[bytes], JsonObject]


def _input_tokens(body: bytes) -> JsonObject:
    return {"input_tokens": estimate_tokens(msgspec.Raw(body))}


SIDE_CALLS = (
    SideCall("POST", "/v1/messages/count_tokens", _input_tokens),
    SideCall("POST", "/v1/responses/input_tokens", _input_tokens),
    SideCall(
        "POST",
        f"{MODEL_ROUTE}:countTokens",
        lambda body: {"totalTokens": estimate_tokens(msgspec.Raw(body))},
    ),
    SideCall(
        "GET", "/v1/models", lambda _: {"object": "list", "data": [_MODEL], "has_more": False}
    ),
    SideCall("GET", "/v1/models/{model}", lambda _: _MODEL),
    SideCall("GET", MODELS_ROUTE, lambda _: {"models": [_GOOGLE_MODEL]}),
    SideCall("GET", MODELS_ROUTE + "/{model}", lambda _: _GOOGLE_MODEL),
)
