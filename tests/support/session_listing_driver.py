"""A coding agent's driver that answers with the ids in the agent's own list of its sessions."""

import json
import os
import re
import runpy
import subprocess


def run(trial):
    driver = runpy.run_path(os.environ["FOOTPRINT_REAL_DRIVER"])
    (name,) = driver.keys() & LISTINGS.keys()
    return {"0": " ".join(LISTINGS[name](trial, driver[name](trial), driver))}


def codex(trial, program, driver):
    with subprocess.Popen(
        [*program._command, "app-server"],
        cwd=trial.workspace,
        env=trial.agent_variables(program._variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        server = driver["AppServer"](process)
        server.call("initialize", clientInfo={"name": "test", "version": "1"})
        # From its database alone: it would otherwise mend that from the rollouts.
        asked = {"sourceKinds": ["exec"], "useStateDbOnly": True}
        request = {"id": 1, "method": "thread/list", "params": asked}
        print(json.dumps(request), file=process.stdin, flush=True)
        reply = server.wait_for(lambda message: message.get("id") == 1)
        process.communicate()
    return [thread["id"] for thread in reply["result"]["data"]]


def gemini_cli(trial, program, driver):
    script = trial.node_modules / "@google/gemini-cli/bundle/gemini.js"
    variables = {"GEMINI_API_KEY": trial.api_key, "GOOGLE_GEMINI_BASE_URL": trial.endpoint}
    printed = trial.run_agent(["node", script, "--skip-trust", "--list-sessions"], variables)
    return re.findall(r"\[([0-9a-f-]{36})\]", printed)


def opencode(trial, program, driver):
    command = [program._binary, "session", "list", "--format", "json"]
    return [session["id"] for session in json.loads(trial.run_agent(command, program._variables))]


LISTINGS = {"Codex": codex, "GeminiCli": gemini_cli, "OpenCode": opencode}
