"""The list of models, which all three makers' SDKs ask for at the same path."""

from agentfootprint.model.protocols.anthropic import AnthropicApi
from agentfootprint.model.protocols.gemini import GeminiApi
from agentfootprint.model.protocols.openai_api import OpenAIApi
from agentfootprint.model.protocols.wire_format import ApiRequest
from agentfootprint.model.upstream import Upstream


class ModelList(OpenAIApi):
    """The `WireFormat` that passes such a call on in the way of the SDK that made it."""

    def __init__(self, route: str) -> None:
        super().__init__("GET", route, is_side_call=True)
        self._gemini = GeminiApi("GET", route, is_side_call=True)
        self._anthropic = AnthropicApi("GET", route, is_side_call=True)

    def for_provider(self, request: ApiRequest, upstream: Upstream, key: str | None) -> ApiRequest:
        headers = set(map(str.lower, request.headers))
        if "x-goog-api-key" in headers or not request.url.startswith("/v1/"):
            return self._gemini.for_provider(request, upstream, key)
        if "anthropic-version" in headers:
            return self._anthropic.for_provider(request, upstream, key)
        return super().for_provider(request, upstream, key)
