"""Erasing, and two independent ways to see that a marker is gone."""

from datetime import timedelta
from pathlib import Path

from agentfootprint import find, plan_erase, read_history


def planned(stores, *selection, **options):
    return plan_erase(stores, *selection, quiet_for=timedelta(), isolate=False, **options)


def erase(stores, *selection, **options):
    receipt = planned(stores, *selection, **options).apply()
    assert receipt.failures == []
    return receipt


def files_with(place, *markers):
    """The files under a folder, or of a database, whose raw bytes hold one of the markers."""
    paths = place.rglob("*") if place.is_dir() else place.parent.glob(f"{place.name}*")
    files = sorted(filter(Path.is_file, paths))
    return [path for path in files if any(each.encode() in path.read_bytes() for each in markers)]


def assert_gone(store, *markers):
    assert find(store, text=markers, isolate=False).matches == []
    assert not isinstance(store, Path) or files_with(store, *markers) == []


def said_in(store):
    found = read_history(store, isolate=False).conversations
    return {conversation.session: conversation.messages for conversation in found}
