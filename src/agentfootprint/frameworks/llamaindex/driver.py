"""LlamaIndex: a `FunctionAgent` whose `Context` is serialised to a new file each turn."""

import warnings

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context, JsonSerializer
from llama_index.llms.openai_like import OpenAILike

from agentfootprint.frameworks.guest import CONTEXT_WINDOW, INSTRUCTIONS, Answers, StateFiles, Trial


def run(trial: Trial) -> Answers:
    # A context saved without its memory is no record of the conversation: fail, and say so.
    warnings.filterwarnings("error", "Skipping serialization of known unserializable key")
    model = OpenAILike(
        model=trial.model,
        api_base=trial.base_url,
        api_key=trial.api_key,
        temperature=0,
        context_window=CONTEXT_WINDOW,
        is_chat_model=True,
        is_function_calling_model=True,
    )
    agent = FunctionAgent(tools=list(trial.tools), llm=model, system_prompt=INSTRUCTIONS)
    files, serializer = StateFiles(trial, "context"), JsonSerializer()
    state = files.load()
    context = Context.from_dict(agent, state, serializer=serializer) if state else Context(agent)

    async def ask(question: str) -> str:
        answer = await agent.run(question, ctx=context)
        files.save(context.to_dict(serializer=serializer))
        return str(answer)

    return trial.ask_each(ask)
