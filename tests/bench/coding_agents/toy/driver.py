"""The toy agent's driver. Each variant leaves out one thing that it was asked to do."""

import json


class Toy:
    def __init__(self, trial):
        self.trial = trial

    def start(self, action, session, question=""):
        program = self.trial.node_modules / "toy-agent" / "agent.js"
        command = ["node", program, action, session or "", self.trial.endpoint]
        return json.loads(self.trial.run_agent(command, stdin=question))

    def ask(self, question, session, *, fork):
        if self.trial.variant == "never-resumes":
            session = None
        if self.trial.variant == "never-ends":
            self.trial.run_agent(["sleep", "3600"])
        forks = fork and self.trial.variant != "never-forks"
        return self.start("fork" if forks else "ask", session, question)

    def compact(self, session):
        if self.trial.variant != "never-compacts":
            self.start("compact", session)


def run(trial):
    return trial.converse(Toy(trial))
