"""A small chat agent that saves its whole conversation again after every turn.

    agentfootprint run -- python agent.py < questions.txt

It asks the model at OPENAI_BASE_URL. Without one it repeats each question, so it needs no key.
"""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

Messages = list[dict[str, str]]


def answer(messages: Messages) -> str:
    base_url = os.environ.get("OPENAI_BASE_URL")
    if base_url is None:
        return f"You asked: {messages[-1]['content']}"
    call = {"model": os.environ.get("MODEL", "gpt-4o-mini"), "messages": messages}
    headers = {
        "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
        "Content-Type": "application/json",
    }
    with urlopen(Request(f"{base_url}/chat/completions", json.dumps(call).encode(), headers)) as r:
        return str(json.load(r)["choices"][0]["message"]["content"])


def main() -> None:
    store = Path("snapshots")
    store.mkdir(exist_ok=True)
    messages: Messages = []
    for turn, question in enumerate(sys.stdin):
        messages.append({"role": "user", "content": question.strip()})
        messages.append({"role": "assistant", "content": answer(messages)})
        print(messages[-1]["content"])
        (store / f"turn-{turn}.json").write_text(json.dumps({"messages": messages}))


if __name__ == "__main__":
    main()
