"""Runs the command line, and gets SIGKILL once MongoDB has answered so many commands that write.

python -m support.mongo_kills NUMBER ARGUMENT...
"""

import os
import signal
import sys

from pymongo import monitoring

from agentfootprint.cli.main import run


class AfterWrites(monitoring.CommandListener):
    """Calls `action` after the command of this number, among those that delete or insert."""

    def __init__(self, number, action):
        self._left, self._action = number, action

    def started(self, event):
        pass

    failed = started

    def succeeded(self, event):
        if event.command_name in ("delete", "insert"):
            self._left -= 1
            if self._left == 0:
                self._action()


if __name__ == "__main__":
    monitoring.register(AfterWrites(int(sys.argv[1]), lambda: os.kill(os.getpid(), signal.SIGKILL)))
    sys.exit(run(sys.argv[2:]))
