"""One agent's rows, which form a tree, and the conversations that they hold."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from msgspec import Struct, field
from msgspec.structs import replace

from agentfootprint.frameworks.claude_code.contexts import Context
from agentfootprint.frameworks.claude_code.request_log import RequestLog
from agentfootprint.frameworks.history.messages import Message
from agentfootprint.frameworks.history.shapes import extend


class Step(Struct, eq=False):
    """One reply of the model, and the results of its calls.

    Each block of a reply and each result is a row. A result hangs from the row of its own call,
    so results lie between a reply's blocks, or on side branches.
    """

    request: str | None
    reply: list[Message] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)


class Row(Struct, eq=False):
    """A record that has a place in the tree."""

    uuid: str
    parent: str | None
    messages: list[Message] = field(default_factory=list)
    """What it adds to the conversation, apart from its part in a step."""
    step: Step | None = None
    can_end: bool = False
    """Whether a conversation can end with it, as with a prompt or a reply but not a reminder."""


class Transcript:
    """The rows and the logged requests of a session, or of one of its sub-agents."""

    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.log = RequestLog()
        self._steps_by_reply: dict[str, Step] = {}
        self._steps_by_call: dict[str | None, Step] = {}
        self._carried_over: dict[str, list[Row]] = {}
        self._anchors: dict[str | None, str] = {}
        self._rows_before_requests: dict[str, str] = {}

    def add(self, row: Row) -> None:
        """Add a row. One that follows what a compaction spared goes on from the summary."""
        anchor = self._anchors.get(row.parent)
        if anchor and anchor in self.rows:
            row.parent = anchor
        self.rows[row.uuid] = row

    def add_reply(self, row: Row, reply_id: str, request: str | None, part: list[Message]) -> None:
        """Give a row its part of the model's reply."""
        step = self._steps_by_reply.get(reply_id)
        parent = self.rows.get(row.parent or "")
        # Some gateways give every reply the same id.
        is_new_turn = parent is not None and parent.can_end and parent.step is not step
        if step is None or step.request != request or is_new_turn:
            step = self._steps_by_reply[reply_id] = Step(request)
        extend(step.reply, part, continues=True)
        self._steps_by_call |= {call.id: step for each in part for call in each.tool_calls}
        row.step = step

    def add_input(self, row: Row, messages: list[Message]) -> None:
        """Give a row the user's words, or the results of calls."""
        for message in messages:
            if step := self._steps_by_call.pop(message.tool_call_id, None):
                row.step = step
                step.results.append(message)
            else:
                row.messages.append(message)

    def note_request(self, request_id: str) -> None:
        """Remember which row a logged request followed, in case no reply comes."""
        if self.rows:
            self._rows_before_requests[request_id] = next(reversed(self.rows))

    def carry_over(self, first: str, last: str, anchor: str) -> None:
        """Put the rows from `first` to `last`, which a compaction spared, after the row `anchor`.

        A fork has no such rows yet: it writes them after the anchor in the ordinary way.
        """
        backwards: dict[str, Row] = {}
        row = self.rows.get(last)
        while row and row.uuid not in backwards and first not in backwards:
            backwards[row.uuid] = row
            row = self.rows.get(row.parent or "")
        if first not in backwards:
            return
        self._carried_over[anchor] = list(reversed(backwards.values()))
        self._anchors[last] = anchor
        for row in backwards.values():
            row.can_end = False

    def add_branches(self, branches: Mapping[str, list[list[Row]]]) -> None:
        """Hang chains of rows from the rows that their keys name, as if written right after."""
        rows, self.rows = self.rows, {}
        for uuid, row in rows.items():
            self.rows[uuid] = row
            for branch in branches.get(uuid, ()):
                for above, added in pairwise([row, *branch]):
                    self.rows[added.uuid] = replace(added, parent=above.uuid)

    def rebuild(self) -> tuple[list[Context], int]:
        """The conversations, and how many logged requests could not be rebuilt.

        A reply follows its logged request if there is one, and otherwise the rows above it.
        """
        root, lost_root = Context(), Context(whole=False)
        requests = self.log.contexts(root)
        after_row: dict[str | None, Context] = {None: root}
        begun: set[Step] = set()
        ends: dict[Context, None] = {}
        as_logged = set(requests.values())
        replaced_by_log: set[Context] = set()
        for row in self._parents_first():
            context = after_row.get(row.parent, lost_root)
            if (step := row.step) and step not in begun:
                if step.request in requests:
                    replaced_by_log.add(context)
                    context = requests[step.request]
                    ends[context] = None
                    if row.can_end:
                        as_logged.add(replied := context.followed_by(step.reply))
                        ends[replied] = None
                begun.add(step)
                context = context.followed_by([*step.reply, *step.results])
            carried = _messages_of(self._carried_over.get(row.uuid, []))
            after_row[row.uuid] = context = context.followed_by([*row.messages, *carried])
            if row.can_end:
                ends[context] = None
        for request_id in requests.keys() - {step.request for step in begun}:
            replaced_by_log.add(after_row[self._rows_before_requests.get(request_id)])
        replaced_by_log |= Context.beginnings_of(replaced_by_log)
        ends |= dict.fromkeys(requests.values())
        kept = [end for end in ends if end in as_logged or end not in replaced_by_log]
        continued = Context.beginnings_of(kept)
        return [end for end in kept if end not in continued], len(self.log) - len(requests)

    def _parents_first(self) -> Iterator[Row]:
        """The rows as written, but for one that was written before its parent."""
        seen: set[str] = set()
        for last in self.rows.values():
            backwards = []
            row: Row | None = last
            while row and row.uuid not in seen:
                seen.add(row.uuid)
                backwards.append(row)
                row = self.rows.get(row.parent or "")
            yield from reversed(backwards)


def _messages_of(rows: Iterable[Row]) -> Iterator[Message]:
    given: set[Step] = set()
    for row in rows:
        if row.step and row.step not in given:
            given.add(row.step)
            yield from (*row.step.reply, *row.step.results)
        yield from row.messages
