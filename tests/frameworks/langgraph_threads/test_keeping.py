"""Which checkpoints a trim keeps, on threads that no current release writes."""

import pickle

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentfootprint.frameworks.langgraph.keeping import choose, first_flaw
from agentfootprint.frameworks.langgraph.outline import Channels, Checkpoint, channels_of, outline
from agentfootprint.frameworks.session_rules import CannotTrimError


def point(id_, parent=None, *, stored="", versioned="", written="", v=4, ns="", **more):
    """A checkpoint with a name of one character. So have its channels, or they come in a list."""
    channels = Channels(frozenset([*versioned, *stored]), frozenset(stored), frozenset(), v)
    fields = {"channels": channels, "written": frozenset(written), **more}
    return Checkpoint(ns, id_, parent, **fields)


def kept(checkpoints, keep=1):
    return " ".join(sorted(f"{namespace}{id_}" for namespace, id_ in choose(checkpoints, keep)))


@pytest.mark.parametrize(
    ("newest", "expected"), [({"v": 3}, "2 3"), ({"channels": None}, "2 3"), ({"v": 4}, "3")]
)
def test_an_older_format_keeps_the_parent_that_holds_its_sends(newest, expected):
    thread = [point("1"), point("2", "1", written=["__pregel_tasks"], v=3)]
    assert kept([*thread, point("3", "2", **newest)]) == expected


def test_a_fork_that_lost_its_counters_follows_its_own_ancestors():
    thread = [
        point("1", counted=frozenset("m")),
        point("2", "1", stored="m"),
        point("3", "2", stored="m"),
        point("4", "2", versioned="m"),
    ]
    assert kept(thread) == "2 4"


def test_an_ancestor_kept_for_one_channel_keeps_what_its_others_need():
    thread = [
        point("1", counted=frozenset("mn")),
        point("2", "1", stored="mn"),
        point("3", "2", versioned="mn"),
        point("4", "3", stored="m", versioned="n"),
        point("5", "4", stored="n", versioned="m"),
    ]
    assert kept(thread) == "2 3 4 5"


def test_a_write_without_a_version_is_kept_and_a_channel_never_written_keeps_nothing():
    root = point("1", counted=frozenset("m"))
    assert kept([root, point("2", "1", written="m"), point("3", "2"), point("4", "3")]) == "2 3 4"
    assert kept([root, point("2", "1"), point("3", "2", written="m")]) == "3"


def test_a_mark_that_names_no_channel_puts_every_channel_under_suspicion():
    first = point("1", stored="m", has_delta_mark=True)
    assert kept([first, point("2", "1", versioned="m")]) == "1 2"
    with pytest.raises(CannotTrimError, match="DeltaChannel"):
        kept([first, point("2", "1", channels=None)])


def test_a_thread_that_already_lacks_an_ancestor_is_refused():
    thread = [point("2", "1", versioned="m", counted=frozenset("m"))]
    assert "'m' is rebuilt from checkpoint 1, which is missing" in first_flaw(thread)
    with pytest.raises(CannotTrimError, match="missing"):
        kept(thread)


@pytest.mark.parametrize(
    ("callers", "stays"),
    [({"": "1"}, False), ({"": "2"}, False), ({"": "3"}, True), ({"": "4"}, True), ({}, True)],
    ids=["trimmed", "never saved", "kept", "not saved yet", "unknown"],
)
def test_a_subgraphs_call_goes_only_once_its_caller_is_past(callers, stays):
    thread = [point("1"), point("3", "1"), point("5", ns="sub:task", callers=callers)]
    assert kept(thread) == ("3 sub:task5" if stays else "3")


@st.composite
def trees(draw):
    thread = []
    for id_ in "abcdefghijkl"[: draw(st.integers(1, 12))]:
        parent = draw(st.sampled_from(thread)).id if thread else None
        stored = draw(st.sampled_from(["", "m", "n", "mn"]))
        thread.append(point(id_, parent, stored=stored, versioned="mn", counted=frozenset("mn")))
    return thread


@given(trees(), st.integers(1, 4))
def test_what_stays_is_whole_and_a_second_trim_takes_nothing(thread, keep):
    chosen = choose(thread, keep)
    left = {each.id: each for each in thread if ("", each.id) in chosen}
    assert {each.id for each in thread[-keep:]} <= left.keys()
    for start in left.values():
        for channel in "mn":
            step = start
            while channel not in step.channels.stored and step.parent:
                assert step.parent in left
                step = left[step.parent]
    assert choose(left.values(), keep) == chosen


@pytest.mark.parametrize("metadata", [b"\x81\xa1a\x01", "[]", '{"parents": 3}'])
def test_unreadable_metadata_is_a_doubt(metadata):
    with pytest.raises(CannotTrimError, match="metadata of its checkpoint 1"):
        outline("", "1", None, metadata, None)


@pytest.mark.parametrize("size", [1, 3, 16, 300, 70_000])
def test_a_snapshot_is_told_from_other_values_at_any_size(size):
    values = {name: msgspec.msgpack.Ext(code, bytes(size)) for name, code in (("m", 7), ("n", 5))}
    data = msgspec.msgpack.encode({"v": 4, "channel_values": values, "channel_versions": {"o": 1}})
    assert channels_of("msgpack", data) == Channels({"o"}, {"m", "n"}, {"m"}, 4)


def test_a_pickle_is_not_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    assert channels_of("pickle", pickle.dumps(Trap())) is None
    assert not (tmp_path / "opened").exists()


@given(st.sampled_from(["msgpack", "json", "channels", None]), st.binary(max_size=30))
def test_noise_has_no_channels(kind, data):
    assert channels_of(kind, data) is None
