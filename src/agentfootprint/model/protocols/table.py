"""Every wire format that the endpoint serves."""

from agentfootprint.model.protocols.anthropic import AnthropicApi, AnthropicMessages
from agentfootprint.model.protocols.chat_completions import ChatCompletions
from agentfootprint.model.protocols.gemini import MODEL_ROUTE, MODELS_ROUTE, Gemini, GeminiApi
from agentfootprint.model.protocols.model_list import ModelList
from agentfootprint.model.protocols.openai_api import OpenAIApi, TextCompletions
from agentfootprint.model.protocols.responses import Responses
from agentfootprint.model.protocols.wire_format import WireFormat

WIRE_FORMATS: tuple[WireFormat, ...] = (
    ChatCompletions(),
    Responses(),
    AnthropicMessages(),
    Gemini(),
    # The proxy passes these on and counts them. They are neither recorded nor scripted.
    TextCompletions(),
    OpenAIApi("POST", "/v1/embeddings"),
    OpenAIApi("POST", "/v1/responses/compact", takes_model=True),
    GeminiApi("POST", MODEL_ROUTE + ":{action:embedContent|batchEmbedContents}"),
    # It passes these on without counting them.
    ModelList(MODELS_ROUTE),
    ModelList(MODEL_ROUTE),
    OpenAIApi("POST", "/v1/responses/input_tokens", takes_model=True, is_side_call=True),
    AnthropicApi("POST", "/v1/messages/count_tokens", takes_model=True, is_side_call=True),
    GeminiApi("POST", MODEL_ROUTE + ":countTokens", takes_model=True, is_side_call=True),
)
