"""Pruning and restoring through the Python interface, with no waiting."""

from datetime import timedelta

from agentfootprint import Archive, Selection, list_sessions, plan_prune, plan_restore


def new_archive(folder):
    return Archive(folder / "archive")


def ids_in(store):
    return sorted(session.id for session in list_sessions(store).sessions)


def plan(store, archive, *ids, **options):
    waits = {"quiet_for": timedelta(), "grace": timedelta()}
    return plan_prune(store, Selection(sessions=ids), archive=archive, **waits, **options)


def prune(store, archive, *ids, **options):
    outcome = plan(store, archive, *ids, **options).apply()
    assert outcome.failures == []
    return outcome


def restore(store, archive, *ids):
    return plan_restore(store, archive, ids).apply()
