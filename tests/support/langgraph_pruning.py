"""Pruning and restoring a LangGraph store through the product's own interface."""

from datetime import timedelta

from agentfootprint import Archive
from agentfootprint.shrink.api import list_sessions, plan_prune, plan_restore
from agentfootprint.shrink.selection import Selection


class Pruner:
    """A store with its archive. It waits for nothing, and takes any failure for the test's."""

    def __init__(self, store, repo):
        self.store, self.archive = store, Archive(repo)

    def ids(self):
        return sorted(session.id for session in list_sessions(self.store).sessions)

    def prune(self, keep=None, during_grace=None, **selection):
        def progress(step, done, total):
            if step == "Looking again" and during_grace:
                during_grace()

        outcome = plan_prune(
            self.store,
            Selection(**selection),
            archive=self.archive,
            keep_checkpoints=keep,
            quiet_for=timedelta(0),
            grace=timedelta(0),
        ).apply(progress)
        assert outcome.failures == []
        return outcome

    def restore(self, **which):
        outcome = plan_restore(self.store, self.archive, **which).apply()
        assert (outcome.failures, outcome.left) == ([], [])
        return outcome
