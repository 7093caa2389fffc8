"""A stock saver's checkpoints, written out as two savers for Redis that the tests cannot run.

The official one needs the JSON module, so its documents are kept as strings here.
"""

import json
from base64 import b64encode

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.types import _DeltaSnapshot


def as_valkey_saver(saver, client):
    """The layout of `ValkeySaver`, in langgraph-checkpoint-aws."""
    for saved, thread, name, parent in _each(saver):
        kind, checkpoint = saver.serde.dumps_typed(saved.checkpoint)
        document = {"thread_id": thread, "checkpoint_id": name, "parent_checkpoint_id": parent}
        document |= {"type": kind, "checkpoint": _base64(checkpoint)}
        document["metadata"] = _base64(json.dumps(saved.metadata).encode())
        client.set(f"checkpoint:{{{thread}}}::{name}", json.dumps(document))
        client.rpush(f"thread:{{{thread}}}:", name)
        writes = []
        for index, (task, channel, value) in enumerate(saved.pending_writes):
            kind, data = saver.serde.dumps_typed(value)
            write = {"task_id": task, "idx": index, "channel": channel, "type": kind}
            writes.append(write | {"value": _base64(data)})
        client.set(f"writes:{{{thread}}}::{name}", json.dumps(writes))


def as_official_saver(saver, client):
    """The layout of `RedisSaver`, in langgraph-checkpoint-redis."""
    for saved, thread, name, parent in _each(saver):
        place = f"{thread}:__empty__:{name}"
        ids = {"thread_id": thread, "checkpoint_ns": "__empty__", "checkpoint_id": name}
        document = ids | {"parent_checkpoint_id": parent or "", "has_writes": True}
        document["checkpoint"] = {"type": "json", **_as_json(saved.checkpoint)}
        document["metadata"] = json.dumps(saved.metadata)
        client.set(f"checkpoint:{place}", json.dumps(document))
        client.set(f"checkpoint_latest:{thread}:__empty__", f"checkpoint:{place}", nx=True)
        for index, (task, channel, value) in enumerate(saved.pending_writes):
            write = ids | {"task_id": task, "task_path": "", "idx": index, "channel": channel}
            write |= {"type": "json", "blob": _base64(json.dumps(_as_json(value)).encode())}
            key = f"checkpoint_write:{place}:{task}:{index}"
            client.set(key, json.dumps(write))
            client.zadd(f"write_keys_zset:{place}", {key: index})


def _each(saver):
    for saved in list(saver.list(None)):
        own = saved.config["configurable"]
        parent = saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"]
        yield saved, own["thread_id"], own["checkpoint_id"], parent


def _as_json(value):
    if isinstance(value, _DeltaSnapshot):
        return {"__delta_snapshot__": True, "value": _as_json(value.value)}
    if isinstance(value, BaseMessage):
        return value.to_json()
    if isinstance(value, dict):
        return {name: _as_json(member) for name, member in value.items()}
    return list(map(_as_json, value)) if isinstance(value, list) else value


def _base64(data):
    return b64encode(data).decode()
