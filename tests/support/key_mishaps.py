"""Real kills and a really full disk, for `erase --credentials`. Run it as support/mishaps.py is."""

import itertools
import shutil
import sys
from datetime import timedelta
from pathlib import Path

from langchain_core.messages import HumanMessage

from agentfootprint.shrink.erasing.credentials.plan import plan_credential_erasure
from agentfootprint.shrink.erasing.credentials.stand_ins import stand_in
from agentfootprint.shrink.store import Store
from support.erasing import files_with
from support.langgraph_graphs import chat, compact, stock, text, thread
from support.made_up_keys import KEY
from support.mishaps import _FREE, _Disk, _killed_at

_OLD = f"{text(0, 6000)} {KEY}"
_NEW = _OLD.replace(KEY, stand_in(KEY.encode()).decode())


def _make(folder):
    (seed := folder / "seed").mkdir()
    (seed / "a.log").write_text(_OLD)
    for saver_at in (stock, compact):
        with saver_at(seed / f"{saver_at.__name__}.sqlite") as saver:
            chat(saver).invoke({"messages": [HumanMessage(_OLD)]}, thread())
    return seed


def _texts(store):
    texts = {(store / "a.log").read_text()}
    for saver_at in (stock, compact):
        with saver_at(store / f"{saver_at.__name__}.sqlite") as saver:
            texts.add(chat(saver).get_state(thread()).values["messages"][0].content)
    return texts


def _plan(store):
    return plan_credential_erasure(Store(store), timedelta(0), isolate=False)


def _finish(store):
    """Nothing was lost, and the same command finishes the job."""
    assert _texts(store) <= {_OLD, _NEW}
    effect = _plan(store).apply(lambda *_: None)
    assert (effect.failures, effect.left) == ([], []), effect
    assert files_with(store, KEY) == []
    assert _texts(store) == {_NEW}
    shutil.rmtree(store)


def kill(folder):
    seed, store = _make(folder), folder / "store"
    for number in itertools.count():
        shutil.copytree(seed, store)
        was_killed = _killed_at(number, _plan(store).apply, folder)
        _finish(store)
        if not was_killed:
            break
    return number


def full_disk(folder):
    seed, disk, failures = _make(folder), _Disk(folder), 0
    for free in _FREE:
        store = shutil.copytree(seed, disk.path / "store")
        erasure = _plan(store)
        disk.leave(free)
        effect = erasure.apply(lambda *_: None)
        failures += bool(effect.failures or effect.left)
        disk.clear()
        _finish(store)
    assert failures < len(_FREE)
    return failures


if __name__ == "__main__":
    print(globals()[sys.argv[1]](Path(sys.argv[2])))
