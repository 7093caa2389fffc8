"""A whole agent behind the adapter protocol. It keeps each conversation as a JSONL file.

    agentfootprint bench --adapter 'python3 examples/adapter/agent.py'

To measure your own agent, keep `main` and replace `Agent`.
"""

import argparse
import inspect
import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

MOST_STEPS = 20
WORKSPACE = Path(os.environ["FOOTPRINT_WORKSPACE"]).resolve()


def list_files() -> str:
    """List the files in the workspace."""
    files = (path for path in WORKSPACE.rglob("*") if path.is_file())
    return "\n".join(sorted(path.relative_to(WORKSPACE).as_posix() for path in files))


def read_file(filename: str) -> str:
    """Return the text of a file in the workspace."""
    return locate(filename).read_text(encoding="utf-8")


def write_file(filename: str, content: str) -> str:
    """Write a file in the workspace."""
    locate(filename).parent.mkdir(parents=True, exist_ok=True)
    locate(filename).write_text(content, encoding="utf-8")
    return "Written."


def locate(filename: str) -> Path:
    path = (WORKSPACE / filename).resolve()
    if not path.is_relative_to(WORKSPACE):
        raise ValueError(f"{filename} is outside the workspace")
    return path


class Agent:
    def __init__(self, home: Path) -> None:
        writing = [write_file] if os.environ.get("FOOTPRINT_TOOLSET") == "rw" else []
        self.tools = {tool.__name__: tool for tool in (list_files, read_file, *writing)}
        self.store = home / f"{os.environ.get('FOOTPRINT_SESSION', 'conversation')}.jsonl"
        saved = self.store.read_bytes().splitlines() if self.store.exists() else []
        self.messages = [json.loads(line) for line in saved]

    def ask(self, question: str) -> str:
        self.remember({"role": "user", "content": question})
        for _ in range(MOST_STEPS):
            reply = self.complete()
            self.remember(reply)
            if not reply.get("tool_calls"):
                return reply["content"] or ""
            for call in reply["tool_calls"]:
                output = self.use(call["function"])
                self.remember({"role": "tool", "tool_call_id": call["id"], "content": output})
        return f"ADAPTER_ERROR: no answer after {MOST_STEPS} steps"

    def remember(self, message: dict) -> None:
        self.messages.append(message)
        if os.environ.get("FOOTPRINT_ABLATION") != "1":
            with self.store.open("a", encoding="utf-8") as store:
                store.write(json.dumps(message) + "\n")

    def use(self, function: dict) -> str:
        try:
            return self.tools[function["name"]](**json.loads(function["arguments"]))
        except (OSError, LookupError, TypeError, ValueError) as error:
            return f"Error: {error}"

    def complete(self) -> dict:
        body = {
            "model": os.environ["FOOTPRINT_MODEL"],
            "temperature": 0,
            "messages": self.messages,
            "tools": [describe(tool) for tool in self.tools.values()],
        }
        headers = {
            "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
            "Content-Type": "application/json",
        }
        url = f"{os.environ['FOOTPRINT_BASE_URL']}/chat/completions"
        with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
            return json.load(response)["choices"][0]["message"]


def describe(tool) -> dict:
    names = list(inspect.signature(tool).parameters)
    properties = {name: {"type": "string"} for name in names}
    parameters = {"type": "object", "properties": properties, "required": names}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("phase", choices=["setup", "run"])
    for option in ("--task-dir", "--workspace", "--home", "--out"):
        parser.add_argument(option, type=Path, required=True)
    arguments = parser.parse_args()
    if arguments.phase == "setup":
        return  # Whatever is written here, such as configuration, is not counted.

    agent, answers = Agent(arguments.home), {}
    for entry in json.loads((arguments.task_dir / "questions.json").read_bytes()):
        try:
            answers[str(entry["qid"])] = agent.ask(entry["question"])
        except OSError as error:
            answers[str(entry["qid"])] = f"ADAPTER_ERROR: {error}"
    arguments.out.write_text(json.dumps(answers), encoding="utf-8")


if __name__ == "__main__":
    main()
