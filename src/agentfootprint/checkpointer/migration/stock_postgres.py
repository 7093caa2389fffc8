"""The tables of LangGraph's PostgreSQL saver.

A checkpoint is JSON, with its plain values inline. Each other value is a blob, found by its
channel's version.
"""

import json
import math
from typing import Any

from msgspec import Raw
from msgspec.msgpack import decode, encode

from agentfootprint.checkpointer.migration.stock import KEY_COLUMNS, StockLayout
from agentfootprint.checkpointer.msgpack_structure import read_header
from agentfootprint.sources.compact.channels import (
    TRIGGERS,
    VALUES,
    CheckpointByChannel,
    join,
    separate,
)
from agentfootprint.sources.compact.recipes import digest_of
from agentfootprint.sources.compact.records import (
    CHECKPOINT_KEY,
    KEY_IS,
    WRITE_KEY,
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedValue,
)

_SCHEMA = f"""
CREATE TABLE checkpoint_migrations (v INTEGER PRIMARY KEY);
INSERT INTO checkpoint_migrations SELECT generate_series(0, 9);
CREATE TABLE checkpoints ({KEY_COLUMNS},
    parent_checkpoint_id TEXT, type TEXT, checkpoint JSONB NOT NULL,
    metadata JSONB NOT NULL DEFAULT '{{}}', PRIMARY KEY ({", ".join(CHECKPOINT_KEY)}));
CREATE TABLE checkpoint_blobs (
    thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', channel TEXT NOT NULL,
    version TEXT NOT NULL, type TEXT NOT NULL, blob BYTEA,
    PRIMARY KEY (thread_id, checkpoint_ns, channel, version));
CREATE TABLE checkpoint_writes ({KEY_COLUMNS},
    task_id TEXT NOT NULL, idx INTEGER NOT NULL, channel TEXT NOT NULL, type TEXT,
    blob BYTEA NOT NULL, task_path TEXT NOT NULL DEFAULT '', PRIMARY KEY ({", ".join(WRITE_KEY)}));
CREATE INDEX checkpoints_thread_id_idx ON checkpoints (thread_id);
CREATE INDEX checkpoint_blobs_thread_id_idx ON checkpoint_blobs (thread_id);
CREATE INDEX checkpoint_writes_thread_id_idx ON checkpoint_writes (thread_id)
"""
_BLOBS = """SELECT b.channel, b.type, b.blob
    FROM unnest(?::text[], ?::text[]) AS wanted (channel, version), LATERAL (
        SELECT * FROM checkpoint_blobs WHERE thread_id = ? AND checkpoint_ns = ?
        AND channel = wanted.channel AND version = wanted.version LIMIT 1) AS b"""
_TASKS = "__pregel_tasks"
_NO_VALUE = SerialisedValue("empty", b"")
_DELTA_SNAPSHOT = 7  # The msgpack ext type that LangGraph gives it.
_EXT_MARKERS = b"\xc7\xc8\xc9\xd4\xd5\xd6\xd7\xd8"
_NOT_PLAIN: Any = object()


class StockPostgresLayout(StockLayout):
    """The tables of LangGraph's `PostgresSaver`."""

    writes_table = "checkpoint_writes"
    content_tables = frozenset({"checkpoint_blobs"})
    fixed_tables = frozenset({"checkpoint_migrations"})
    value_column = value_as_bytes = "blob"
    checkpoint_as_bytes = "convert_to(checkpoint::text, 'UTF8')"

    def create(self) -> None:
        for statement in _SCHEMA.split(";"):
            self.sql.run(statement)

    def checkpoint(self, key: CheckpointKey) -> SerialisedCheckpoint | None:
        query = "SELECT parent_checkpoint_id, metadata::text, checkpoint::text FROM checkpoints"
        for parent_id, metadata, text in self.sql.rows(f"{query} WHERE {KEY_IS}", *key):
            frame = json.loads(text)
            inline = frame.pop(VALUES, None) or {}
            values = {name: _serialised(plain) for name, plain in inline.items()}
            blobs = self._blobs(key, frame["channel_versions"])
            values |= {name: blob for name, blob in blobs.items() if blob != _NO_VALUE}
            if frame["v"] < 4 and parent_id:
                self._add_sends(key.at(parent_id), frame, values)
            value = join(CheckpointByChannel(frame, dict(sorted(values.items()))))
            return SerialisedCheckpoint(key, parent_id, metadata.encode(), value)
        return None

    def _blobs(self, key: CheckpointKey, versions: dict[str, Any]) -> dict[str, SerialisedValue]:
        """The stored blob of each channel, at the version that is given for it."""
        channels, version_texts = list(versions), list(map(str, versions.values()))
        rows = self.sql.rows(_BLOBS, channels, version_texts, key.thread_id, key.checkpoint_ns)
        return {
            channel: self._cipher.decrypt(SerialisedValue(kind, data or b""))
            for channel, kind, data in rows
        }

    def _add_sends(
        self, parent: CheckpointKey, frame: dict[str, Any], values: dict[str, SerialisedValue]
    ) -> None:
        """Add a checkpoint's pending sends, which before format 4 were its parent's writes."""
        if sends := [write.value for write in self.writes(parent) if write.channel == _TASKS]:
            if any(send.type != "msgpack" for send in sends):
                raise ValueError("it has pending sends in a form that predates LangGraph 0.5")
            values[_TASKS] = SerialisedValue("msgpack", encode([Raw(send.data) for send in sends]))
            versions = frame["channel_versions"]
            versions[_TASKS] = max(versions.values(), default=f"{1:032}.0")

    def add_checkpoint(self, checkpoint: SerialisedCheckpoint) -> None:
        key, parent_id, metadata, value = checkpoint
        if (channels := separate(value)) is None:
            raise ValueError(
                f"it is one {value.type} value, which of the stock savers only the SQLite one "
                "can read. Give a SQLite target"
            )
        frame, values = channels
        inline: dict[str, Any] = {}
        blobs: dict[str, SerialisedValue] = {}
        for name, channel_value in values.items():
            if (plain := _plain(channel_value)) is _NOT_PLAIN:
                blobs[name] = channel_value
            else:
                inline[name] = plain
        if unversioned := blobs.keys() - frame["channel_versions"].keys():
            raise ValueError(f"its channel {min(unversioned)!r} has a value but no version")
        self._add_blobs(key, frame, blobs, absent=frame["channel_versions"].keys() - values.keys())
        # The stock saver marks a channel that has a snapshot with an inline `true`.
        inline |= {name: True for name, blob in blobs.items() if _is_snapshot(blob)}
        self.sql.run(
            f"""INSERT INTO checkpoints
                ({", ".join(CHECKPOINT_KEY)}, parent_checkpoint_id, checkpoint, metadata)
                VALUES (?, ?, ?, ?, ?::jsonb, ?::jsonb) ON CONFLICT DO NOTHING""",
            *key,
            parent_id,
            json.dumps(frame | {VALUES: inline}),
            (metadata or b"{}").decode(),
        )

    def _add_blobs(
        self,
        key: CheckpointKey,
        frame: dict[str, Any],
        blobs: dict[str, SerialisedValue],
        absent: set[str],
    ) -> None:
        """Store a checkpoint's blobs. It may lengthen versions in `frame`, so store that after."""
        versions = frame["channel_versions"]
        stored = self._blobs(key, versions)
        for name, blob in stored.items():
            if blob != (wanted := blobs.get(name, _NO_VALUE)):
                # A hash of the plain value would let anyone test a guess at it.
                _lengthen_version(frame, name, self._cipher.encrypt(wanted))
        # An absence is recorded too, or a later value of the same version would fill it.
        gaps = dict.fromkeys((name for name in absent if not name.startswith(TRIGGERS)), _NO_VALUE)
        self.sql.run_many(
            "INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [
                (
                    key.thread_id,
                    key.checkpoint_ns,
                    name,
                    str(versions[name]),
                    *self._cipher.encrypt(blob),
                )
                for name, blob in (blobs | gaps).items()
                if blob != stored.get(name)
            ],
        )


def _lengthen_version(frame: dict[str, Any], channel: str, value: SerialisedValue) -> None:
    """Give a channel's value a version of its own in `frame`.

    These tables hold one value for a version, but a value can change without its version.
    Encryption does that, and so does a node that edits its state in place. With further digits, the
    version still compares with all the others as before.
    """
    old = frame["channel_versions"][channel]
    if not isinstance(old, str):
        raise ValueError(f"version {old} of its channel {channel!r} has more than one value")
    digest = digest_of(value.type.encode() + value.data)
    new = f"{old}{int.from_bytes(digest[:8]):020}"
    for versions in (frame["channel_versions"], *frame["versions_seen"].values()):
        if versions.get(channel) == old:
            versions[channel] = new


def _serialised(plain: object) -> SerialisedValue:
    """A value that was inline in the checkpoint's JSON, in serialised form."""
    if plain is None:
        return SerialisedValue("null", b"")
    try:
        return SerialisedValue("msgpack", encode(plain))
    except OverflowError:
        return SerialisedValue("json", json.dumps(plain).encode())


def _plain(value: SerialisedValue) -> Any:
    """The value, if it is a scalar that jsonb gives back unchanged. Otherwise `_NOT_PLAIN`."""
    if value.type == "null":
        return None
    if value.type != "msgpack" or read_header(value.data).kind in ("map", "array"):
        return _NOT_PLAIN
    match decode(value.data):
        case int(number):
            return number
        case str(text) if "\0" not in text:
            return text
        case float(number) if math.isfinite(number) and abs(number) < 1e15 and number:
            return number
    return _NOT_PLAIN


def _is_snapshot(value: SerialisedValue) -> bool:
    """Whether the value is a DeltaChannel's snapshot."""
    is_ext = value.type == "msgpack" and value.data[0] in _EXT_MARKERS
    return is_ext and getattr(decode(value.data), "code", None) == _DELTA_SNAPSHOT
