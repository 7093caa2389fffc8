"""A small agent for each wire format, written with the format's own SDK.

Each keeps its `history` as the SDK gave it, which is what an agent would store.
"""

import json

import anthropic
import openai
from google import genai
from google.genai import errors as google_errors

INSTRUCTIONS = "Answer from the files."
TOOL = {"name": "read_file", "description": "Read a file."}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


class SdkAgent:
    """Subclasses give `call`, which returns a reply's text and its (id, arguments) of calls."""

    def __init__(self, url, *, stream=False):
        self.url, self.stream, self.history = url, stream, []
        self.client = self.connect()

    def ask(self, question, files):
        self.add_question(question)
        while True:
            text, calls = self.call()
            if not calls:
                return text
            self.add_results([(id_, files[arguments["path"]]) for id_, arguments in calls])

    def add_question(self, text):
        self.history.append({"role": "user", "content": text})

    def model_names(self):
        return [model.id for model in self.client.models.list()]


class ChatAgent(SdkAgent):
    name, error = "Chat Completions", openai.APIError

    def connect(self):
        # Strict, so that the SDK checks each reply against its own types.
        options = {"max_retries": 0, "_strict_response_validation": True}
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="agents-key", **options)

    def call(self):
        request = {
            "model": "asked",
            "temperature": 0,
            "messages": [{"role": "system", "content": INSTRUCTIONS}, *self.history],
            "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
        }
        if self.stream:
            with self.client.chat.completions.stream(**request) as events:
                completion = events.get_final_completion()
        else:
            completion = self.client.chat.completions.create(**request)
        reply = completion.choices[0].message
        self.history.append(reply.to_dict())
        calls = [(call.id, json.loads(call.function.arguments)) for call in reply.tool_calls or ()]
        return reply.content, calls

    def add_results(self, results):
        self.history += [{"role": "tool", "tool_call_id": i, "content": r} for i, r in results]


class ResponsesAgent(ChatAgent):
    name = "OpenAI Responses"

    def call(self):
        request = {
            "model": "asked",
            "temperature": 0,
            "instructions": INSTRUCTIONS,
            "input": self.history,
            "tools": [{"type": "function", "parameters": SCHEMA, "strict": False, **TOOL}],
        }
        if self.stream:
            with self.client.responses.stream(**request) as events:
                response = events.get_final_response()
        else:
            response = self.client.responses.create(**request)
        self.history += [item.to_dict(warnings=False) for item in response.output]
        calls = [item for item in response.output if item.type == "function_call"]
        return response.output_text, [(call.call_id, json.loads(call.arguments)) for call in calls]

    def add_results(self, results):
        kind = {"type": "function_call_output"}
        self.history += [kind | {"call_id": id_, "output": text} for id_, text in results]

    def count_tokens(self, text):
        return self.client.responses.input_tokens.count(model="asked", input=text).input_tokens


class AnthropicAgent(SdkAgent):
    name, error = "Anthropic Messages", anthropic.APIError

    def connect(self):
        options = {"max_retries": 0, "_strict_response_validation": True}
        return anthropic.Anthropic(base_url=self.url, api_key="agents-key", **options)

    def call(self):
        request = {
            "model": "asked",
            "max_tokens": 100,
            "extra_body": {"temperature": 0},
            "system": [
                {"type": "text", "text": INSTRUCTIONS, "cache_control": {"type": "ephemeral"}}
            ],
            "messages": self.history,
            "tools": [TOOL | {"input_schema": SCHEMA}],
        }
        if self.stream:  # The beta client adds ?beta=true, as Claude Code does.
            with self.client.beta.messages.stream(**request) as events:
                blocks = events.get_final_message().content
        else:
            blocks = self.client.messages.create(**request).content
        self.history.append({"role": "assistant", "content": [b.to_dict() for b in blocks]})
        text = "".join(block.text for block in blocks if block.type == "text")
        return text, [(block.id, block.input) for block in blocks if block.type == "tool_use"]

    def add_results(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": i, "content": r} for i, r in results]
        self.history.append({"role": "user", "content": blocks})

    def count_tokens(self, text):
        messages = [{"role": "user", "content": text}]
        return self.client.messages.count_tokens(model="asked", messages=messages).input_tokens


class GeminiAgent(SdkAgent):
    name, error = "Gemini", google_errors.APIError

    def connect(self):
        options = {"base_url": self.url, "retry_options": {"attempts": 1}}
        return genai.Client(vertexai=False, api_key="agents-key", http_options=options)

    def call(self):
        config = {
            "temperature": 0,
            "system_instruction": INSTRUCTIONS,
            "tools": [{"function_declarations": [TOOL | {"parameters": SCHEMA}]}],
        }
        request = {"model": "asked", "contents": self.history, "config": config}
        if self.stream:
            chunks = list(self.client.models.generate_content_stream(**request))
        else:
            chunks = [self.client.models.generate_content(**request)]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        self.history.append({"role": "model", "parts": [part.to_json_dict() for part in parts]})
        calls = [(call.id, call.args) for part in parts if (call := part.function_call)]
        return "".join(part.text or "" for part in parts), calls

    def add_question(self, text):
        self.history.append({"role": "user", "parts": [{"text": text}]})

    def add_results(self, results):
        responses = [{"id": i, "name": TOOL["name"], "response": {"output": r}} for i, r in results]
        parts = [{"function_response": response} for response in responses]
        self.history.append({"role": "user", "parts": parts})

    def count_tokens(self, text):
        return self.client.models.count_tokens(model="asked", contents=text).total_tokens

    def model_names(self):
        return [model.name.removeprefix("models/") for model in self.client.models.list()]


SDK_AGENTS = (ChatAgent, ResponsesAgent, AnthropicAgent, GeminiAgent)
