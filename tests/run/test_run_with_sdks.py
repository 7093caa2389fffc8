"""`run --base-url` on programs whose SDKs are told nothing but what `run` sets."""

import json
import os
import subprocess
import sys

import pytest

from agentfootprint.model.answer_key import AnswerKey
from agentfootprint.model.endpoint import serve
from agentfootprint.model.scripted import ScriptedModel

pytestmark = pytest.mark.slow  # Each SDK takes seconds to import.

AGENT = """
import json, anthropic, openai
from google import genai

def keep(name, question, answer):
    said = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    json.dump(said, open(name, "w"))

asked = [{"role": "user", "content": "One?"}]
reply = anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=asked)
keep("anthropic.json", "One?", reply.content[0].text)
google = genai.Client()
keep("gemini.json", "Two?", google.models.generate_content(model="m", contents="Two?").text)
response = openai.OpenAI().responses.create(model="m", input="Three?")
keep("openai.json", "Three?", response.output_text)
"""


def test_each_makers_sdk_finds_the_proxy_and_is_verified(tmp_path):
    work, home = tmp_path / "work", tmp_path / "home"
    work.mkdir()
    home.mkdir()
    # Should an SDK miss our address, the scripted endpoint refuses its call as a web proxy.
    with serve(ScriptedModel(AnswerKey((), ())), tmp_path / "calls") as provider:
        variables = {"PATH": os.environ["PATH"], "HOME": str(home), "https_proxy": provider.url}
        run = [sys.executable, "-m", "agentfootprint", "run", f"--base-url={provider.url}/v1"]
        done = subprocess.run(
            [*run, "--json", "--", sys.executable, "-c", AGENT],
            cwd=work,
            env=variables,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    kept = result["footprint"]["reconstructability"]
    assert (result["model_calls"], result["input_tokens"]) == (3, provider.usage.tokens.input)
    assert (kept["score"], kept["exact"], kept["last_reply_kept"]) == (3, 3, True)
