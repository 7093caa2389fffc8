"""Runs Claude Code in print mode, with its own tools and default settings."""

import json
from pathlib import Path
from typing import Any

from agentfootprint.frameworks.coding_guest import AgentError, Answers, CodingTrial

# Skipping all permission checks is refused to root, as which containers often run.
_UNATTENDED = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
_SCRIPTED_MODEL = "scripted"


class ClaudeCode:
    """The `Program` that starts `claude --print`."""

    def __init__(self, trial: CodingTrial) -> None:
        self._trial = trial
        self._binary = _binary(trial.node_modules)

    def ask(self, question: str, session: str | None, *, fork: bool) -> tuple[str, str]:
        resuming = ["--resume", session] if session else []
        result = _last_result(self._send(question, *resuming, *["--fork-session"] * fork))
        return result["result"], result["session_id"]

    def compact(self, session: str) -> None:
        events = self._send("/compact", "--resume", session)
        result = _last_result(events)
        # A command that could not do its work still ends in success.
        if not any(event.get("subtype") == "compact_boundary" for event in events):
            raise AgentError(f"Claude Code did not compact: {result['result']}")

    def _send(self, prompt: str, *options: str) -> list[dict[str, Any]]:
        """The events that one process prints in answer to `prompt`."""
        trial = self._trial
        variables = {"ANTHROPIC_BASE_URL": trial.endpoint, "ANTHROPIC_API_KEY": trial.api_key}
        # It shapes its prompts and limits by the model, so the script stands in for its default.
        if trial.model != _SCRIPTED_MODEL:
            variables["ANTHROPIC_MODEL"] = trial.model
        printing = ("--print", "--output-format", "stream-json", "--verbose")
        printed = trial.run_agent(
            [self._binary, *printing, *_UNATTENDED, *options], variables, stdin=prompt
        )
        return [json.loads(line) for line in printed.split("\n") if line]


def _binary(node_modules: Path) -> Path:
    """The program in this platform's package, to which only an install script would link."""
    found = list(node_modules.glob("@anthropic-ai/claude-code-*/claude*"))
    if not found:
        raise AgentError(f"npm installed no Claude Code for this platform in {node_modules}.")
    # Where npm cannot tell the C library, it installs the musl build too, under a longer name.
    return min(found, key=lambda path: len(path.parent.name))


def _last_result(events: list[dict[str, Any]]) -> dict[str, Any]:
    results = [event for event in events if event.get("type") == "result"]
    if not results:
        raise AgentError("Claude Code ended without a result.")
    if (result := results[-1])["is_error"]:
        raise AgentError(f"Claude Code failed: {result.get('result') or result['subtype']}")
    return result


def run(trial: CodingTrial) -> Answers:
    return trial.converse(ClaudeCode(trial))
