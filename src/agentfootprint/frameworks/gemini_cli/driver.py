"""Gemini CLI in its headless mode, with its own tools. Each turn is a new process."""

import json
from pathlib import Path

from agentfootprint.frameworks.coding_guest import AgentError, Answers, CodingTrial

SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
# The share of the context window at which it compacts. Any history is longer than this.
COMPACT_AT_ONCE = {"model": {"compressionThreshold": 1e-6}}


def setup(trial: CodingTrial) -> None:
    _write_settings(trial, SETTINGS)


def run(trial: CodingTrial) -> Answers:
    return trial.converse(GeminiCli(trial))


class GeminiCli:
    """The `gemini` command."""

    def __init__(self, trial: CodingTrial) -> None:
        self._trial = trial

    def ask(self, question: str, session: str | None, *, fork: bool) -> tuple[str, str]:
        trial = self._trial
        argv: list[str | Path] = [
            "node",
            trial.node_modules / "@google/gemini-cli/bundle/gemini.js",
        ]
        argv += ["--skip-trust", "--yolo", "--model", trial.model, "--output-format", "json"]
        if session and fork:
            # It has no fork command. Importing a chat's file copies it into a new session.
            argv += ["--session-file", self._chat_file(session)]
        elif session:
            argv += ["--resume", session]
        variables = {"GEMINI_API_KEY": trial.api_key, "GOOGLE_GEMINI_BASE_URL": trial.endpoint}
        result = json.loads(trial.run_agent([*argv, f"--prompt={question}"], variables))
        if "error" in result:
            raise AgentError(f"Gemini CLI failed: {result['error']}")
        return result["response"], result["session_id"]

    def compact(self, session: str) -> None:
        """Take one short turn, before which the agent finds its history too long.

        Headless, `/compress` is not waited for, and is also sent to the model as a question.
        """
        chat = self._chat_file(session)
        size_before = chat.stat().st_size
        _write_settings(self._trial, {**SETTINGS, **COMPACT_AT_ONCE})
        try:
            self.ask("Say OK, and use no tool.", session, fork=False)
        finally:
            _write_settings(self._trial, SETTINGS)
        added = map(json.loads, chat.read_bytes()[size_before:].splitlines())
        if not any("removeIds" in record.get("$patch", {}) for record in added):
            raise AgentError("Gemini CLI kept its history, as it does if a summary saves nothing.")

    def _chat_file(self, session: str) -> Path:
        (chat,) = self._trial.home.glob(f".gemini/tmp/*/chats/session-*-{session[:8]}.jsonl")
        return chat


def _write_settings(trial: CodingTrial, settings: object) -> None:
    folder = trial.home / ".gemini"
    folder.mkdir(exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
