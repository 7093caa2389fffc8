"""Runs OpenCode: `opencode run` for each turn, and `opencode serve` for a compaction."""

import base64
import json
import re
import secrets
import subprocess
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

from agentfootprint.frameworks.coding_guest import AgentError, Answers, CodingTrial

PROVIDER = "bench"
LOOPBACK = "127.0.0.1"


class OpenCode:
    """OpenCode's command line, with the endpoint as its only provider."""

    def __init__(self, trial: CodingTrial) -> None:
        self._trial = trial
        self._binary = _find_binary(trial.node_modules)
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{trial.endpoint}/v1", "apiKey": trial.api_key},
            "models": {trial.model: {}},
        }
        settings = {
            "model": f"{PROVIDER}/{trial.model}",
            "provider": {PROVIDER: provider},
            "enabled_providers": [PROVIDER],
        }
        self._variables = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            # At each start it installs its plug-in library from npm, and has no switch for that.
            "npm_config_offline": "true",
            "npm_config_registry": trial.endpoint,
        }

    def ask(self, question: str, session: str | None, *, fork: bool) -> tuple[str, str]:
        argv = [str(self._binary), "run", "--format", "json"]
        if session:
            argv += ["--session", session]
        if fork:
            argv.append("--fork")
        # Given as an argument, the question would reach the model inside quotation marks.
        printed = self._trial.run_agent(argv, self._variables, stdin=question)
        events = [json.loads(line) for line in printed.split("\n") if line.startswith("{")]
        if failures := [event["error"] for event in events if event["type"] == "error"]:
            raise AgentError(f"OpenCode failed: {json.dumps(failures[-1])}")
        replies = [event for event in events if event["type"] == "text"]
        if not replies:
            raise AgentError("OpenCode ended without an answer.")
        return replies[-1]["part"]["text"], replies[-1]["sessionID"]

    def compact(self, session: str) -> None:
        """Make the call that /compact makes in the terminal interface. `run` has no flag for it."""
        password = secrets.token_hex()  # The server runs commands for whoever can reach it.
        variables = {**self._variables, "OPENCODE_SERVER_PASSWORD": password}
        with subprocess.Popen(
            [self._binary, "serve", "--hostname", LOOPBACK, "--port", "0"],
            cwd=self._trial.workspace,
            env=self._trial.agent_variables(variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as server:
            try:
                self._summarise(session, _await_port(server), password)
            finally:
                server.terminate()

    def _summarise(self, session: str, port: int, password: str) -> None:
        login = base64.b64encode(f"opencode:{password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        model = json.dumps({"providerID": PROVIDER, "modelID": self._trial.model})
        connection = HTTPConnection(LOOPBACK, port)

        def call(method: str, path: str, body: str | None = None) -> bytes:
            connection.request(method, f"/session/{session}/{path}", body, headers)
            response = connection.getresponse()
            if response.status != HTTPStatus.OK:
                raise AgentError(f"OpenCode could not compact: {response.read().decode()}")
            return response.read()

        call("POST", "summarize", model)
        # That call succeeds even where the model gave no summary.
        last = json.loads(call("GET", "message?limit=1"))[-1]["info"]
        if last.get("summary") is not True or "error" in last:
            raise AgentError(f"OpenCode made no summary: {json.dumps(last.get('error'))}")


def _find_binary(node_modules: Path) -> Path:
    """This platform's build. The package's own command works only after its install script."""
    builds = {
        path.parents[1].name: path for path in node_modules.glob("opencode-*-*/bin/opencode*")
    }
    if not builds:
        raise AgentError(f"{node_modules} has no build of OpenCode for this platform.")
    # A baseline build also runs on processors without AVX2.
    return builds[min(builds, key=lambda name: ("musl" in name, "baseline" not in name))]


def _await_port(server: subprocess.Popen[str]) -> int:
    for line in server.stdout or ():
        if found := re.search(r"listening on http://[\d.]+:(\d+)", line):
            return int(found[1])
    raise AgentError("OpenCode's server ended before it listened.")


def run(trial: CodingTrial) -> Answers:
    return trial.converse(OpenCode(trial))
