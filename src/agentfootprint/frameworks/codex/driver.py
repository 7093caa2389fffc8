"""Codex: `codex exec` for each turn, and its app server for a compaction, which `exec` lacks."""

import json
import subprocess
from collections.abc import Callable
from typing import Any

from agentfootprint.frameworks.coding_guest import AgentError, Answers, CodingTrial

_KEY_VARIABLE = "BENCH_API_KEY"
_SETTINGS = f"""\
model_provider = "bench"
check_for_update_on_startup = false
approval_policy = "never"
# Codex's own sandbox cannot start inside the benchmark's.
sandbox_mode = "danger-full-access"

[model_providers.bench]
name = "bench"
wire_api = "responses"
env_key = "{_KEY_VARIABLE}"

[analytics]
enabled = false

[features]
# With plugins on, each start updates their catalogue from GitHub.
plugins = false
"""


def setup(trial: CodingTrial) -> None:
    folder = trial.home / ".codex"
    folder.mkdir(exist_ok=True)
    (folder / "config.toml").write_text(_SETTINGS, encoding="utf-8")


def run(trial: CodingTrial) -> Answers:
    return trial.converse(Codex(trial))


class Codex:
    """Codex's command line."""

    def __init__(self, trial: CodingTrial) -> None:
        self._trial = trial
        self._variables = {_KEY_VARIABLE: trial.api_key}
        self._command = [
            "node",
            str(trial.node_modules / "@openai/codex/bin/codex.js"),
            f"--config=model={json.dumps(trial.model)}",
            f"--config=model_providers.bench.base_url={json.dumps(trial.endpoint + '/v1')}",
        ]

    def ask(self, question: str, session: str | None, *, fork: bool) -> tuple[str, str]:
        which = ["fork" if fork else "resume", session] if session else []
        argv = [*self._command, "exec", "--json", "--skip-git-repo-check", *which, "-"]
        printed = self._trial.run_agent(argv, self._variables, stdin=question)
        # Not `splitlines`, which also cuts at separators that JSON leaves unescaped.
        events = [json.loads(line) for line in printed.split("\n") if line]
        items = [event["item"] for event in events if event["type"] == "item.completed"]
        answers = [item["text"] for item in items if item["type"] == "agent_message"]
        if not answers:
            raise AgentError("Codex ended its turn without an answer.")
        (thread,) = (event["thread_id"] for event in events if event["type"] == "thread.started")
        return answers[-1], thread

    def compact(self, session: str) -> None:
        with subprocess.Popen(
            [*self._command, "app-server"],
            cwd=self._trial.workspace,
            env=self._trial.agent_variables(self._variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            server = AppServer(process)
            server.call("initialize", clientInfo={"name": "agentfootprint", "version": "1"})
            server.call("thread/resume", threadId=session)
            server.call("thread/compact/start", threadId=session)
            ended = server.wait_for(lambda message: message.get("method") == "turn/completed")
            process.communicate()  # It shuts down in good order when its input ends.
        turn = ended["params"]["turn"]
        if turn["status"] != "completed":
            raise AgentError(f"Codex could not compact the session: {turn['error']}")


class AppServer:
    """The JSON-RPC by which Codex's own interfaces drive it, one message to a line."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._messages = process.stdin, process.stdout

    def call(self, method: str, **parameters: object) -> None:
        request = {"id": method, "method": method, "params": parameters}
        print(json.dumps(request), file=self._requests, flush=True)
        reply = self.wait_for(lambda message: message.get("id") == method)
        if "error" in reply:
            raise AgentError(f"Codex refused {method}: {reply['error']['message']}")

    def wait_for(self, is_awaited: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        for line in self._messages:
            message: dict[str, Any] = json.loads(line)
            if is_awaited(message):
                return message
        raise AgentError("Codex's app server ended before it answered.")
