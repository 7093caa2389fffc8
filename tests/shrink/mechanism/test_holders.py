"""What every holder must do, whatever it holds."""

from dataclasses import dataclass

import pytest
from msgspec.structs import replace
from support.langgraph_graphs import chat, compact, stock, talk
from support.prunable import append_line, codex_home, contents, rollout, uid

from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.removal import KeptShare, Share, State
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import sessions_in


@dataclass
class Case:
    """A store, the holder of one kind in it, two sessions, and a way to write to the first."""

    store: object
    kind: str
    ids: tuple
    write: object

    def __post_init__(self):
        self.holders = Holders(Store(self.store))
        self.place = self.shares()[0].place
        self.holder = self.holders[self.place]

    def parts(self):
        self.holders.close()
        return {
            session.id: (session, parts)
            for session in sessions_in(self.holders.store).sessions
            if (parts := [part for part in session.parts if self.place_of(part).kind == self.kind])
        }

    def place_of(self, part):
        return place_of(part, self.holders.store)

    def shares(self):
        listed = map(self.parts().get, self.ids)
        return [Share(session, self.place_of(parts[0]), parts) for session, parts in listed]

    def read(self, share):
        return [
            replace(piece, content=[b"".join(piece.content())].copy)
            for piece in self.holder.read(share)
        ]

    def kept(self, share, pieces):
        _, parts = self.parts().get(share.session.id, (None, []))
        return KeptShare(replace(share.session, parts=parts), pieces)

    def contents(self):
        self.holders.close()
        if self.kind != "compact":
            return contents(self.store)
        with compact(self.store) as saver:  # Its rows may be numbered anew.
            return sorted(map(repr, saver.list(None)))


def in_files(folder, kind):
    home = codex_home(folder)

    def write():
        if kind == "lines":
            append_line(home, 4, "more")
        else:
            with rollout(home, 4).open("a") as file:
                file.write("{}\n")

    return Case(home, kind, (uid(4), uid(3)), write)


def in_database(place, kind):
    def converse(*names, first=0):
        with (compact if kind == "compact" else stock)(place) as saver:
            for name in names:
                talk(chat(saver), 2, name, first)

    converse("a", "b", "c")
    return Case(place, kind, ("a", "b"), lambda: converse("a", first=2))


@pytest.fixture(
    params=["files", "lines", "sqlite", "compact", pytest.param("postgres", marks=pytest.mark.slow)]
)
def case(request, tmp_path):
    kind = request.param
    if kind in ("files", "lines"):
        made = in_files(tmp_path, kind)
    else:
        is_server = kind == "postgres"
        made = in_database(
            request.getfixturevalue(kind) if is_server else tmp_path / "a.sqlite", kind
        )
    yield made
    made.holders.close()


def test_looking_changes_nothing_and_gives_the_same_each_time(case):
    before, shares, again = case.contents(), case.shares(), case.shares()
    assert case.holder.stamp(shares) == case.holder.stamp(again) == {}
    assert [share.stamp for share in shares] == [share.stamp for share in again]
    estimate = case.holder.estimate(shares)
    assert estimate.frees + estimate.reusable > 0
    first, second = ([(p.name, p.content()) for p in case.read(shares[0])] for _ in range(2))
    assert first == second
    assert len(dict(first)) == len(first) > 0
    assert case.contents() == before


def test_what_was_removed_comes_back_exactly_however_often_it_is_put_back(case):
    before, others, shares = case.contents(), case.parts().keys() - case.ids, case.shares()
    case.holder.stamp(shares)
    copies = [(share, case.read(share)) for share in shares]

    def states():
        return {case.holder.state(case.kept(*copy)) for copy in copies}

    assert states() == {State.PRESENT}
    assert case.holder.remove(shares) == {}
    case.holder.reclaim()
    assert (case.parts().keys(), states()) == (others, {State.ABSENT})
    for _ in range(2):
        case.holder.put_back([case.kept(*copy) for copy in copies])
        assert (case.contents(), states()) == (before, {State.PRESENT})


def test_a_share_that_was_written_after_its_stamp_is_left_and_has_moved_on(case):
    written, quiet = shares = case.shares()
    case.holder.stamp(shares)
    pieces = case.read(written)
    case.holders.close()
    case.write()
    size = sum(part.bytes for part in case.parts()[written.session.id][1])
    assert list(case.holder.remove(shares)) == [written.key]
    assert quiet.session.id not in case.parts()
    assert sum(part.bytes for part in case.parts()[written.session.id][1]) >= size
    assert case.holder.state(case.kept(written, pieces)) is State.MOVED_ON


def test_a_share_that_was_written_after_it_was_listed_gets_no_stamp(case):
    shares = case.shares()
    case.write()
    assert list(case.holder.stamp(shares)) == [shares[0].key]
