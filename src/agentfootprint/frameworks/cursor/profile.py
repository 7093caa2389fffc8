"""Cursor's key-value table, whose keys read `kind:composer:item`."""

import re

from agentfootprint.frameworks.fields import Record, head, json_member
from agentfootprint.frameworks.profile import KeyRules, Layout, Location, Profile, SettingsLocation

_PREFIX = re.compile(rb"[A-Za-z_]+(\.[A-Za-z_]+(?=[.:]))*")
# Some kinds, such as agentKv:blob:HASH, belong to no one conversation.
_COMPOSER = re.compile(rb"(?:composerData:|bubbleId:|\w+:(?=[0-9a-f]{8}-[0-9a-f]{4}-))([^:]+)")


def _prefix(row: Record) -> bytes | None:
    found = _PREFIX.match(head(row.get("key"), 200))
    return found[0] if found else None


def _composer(row: Record) -> bytes | None:
    found = _COMPOSER.match(head(row.get("key"), 200))
    return found[1] if found else None


PROFILE = Profile(
    "cursor",
    keys=KeyRules({"ItemTable": "key"}),
    layouts=(
        Layout(
            "key value",
            "conversation",
            _composer,
            _prefix,
            json_member("value", "createdAt"),
            table="cursorDiskKV",
        ),
    ),
    locations=(Location("APP/Cursor/User/globalStorage", ("state.vscdb",)),),
    settings=(
        SettingsLocation(
            "APP/Cursor", ("User/*.json", "User/snippets", "User/globalStorage/storage.json")
        ),
        SettingsLocation(".", (".cursor/*.json", ".cursor/rules", ".cursorrules")),
    ),
)
