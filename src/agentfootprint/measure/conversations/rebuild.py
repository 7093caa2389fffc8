"""Rebuilding the conversations that a store holds, from its bytes alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from agentfootprint.core.errors import UsageError
from agentfootprint.core.executors.workers import Workers
from agentfootprint.core.units import plural
from agentfootprint.frameworks.history.general import GeneralReader
from agentfootprint.frameworks.history.messages import Conversation
from agentfootprint.frameworks.history.reader import Reader, UnknownRecordError
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.measure.conversations.entries import EntrySource
from agentfootprint.measure.credentials.patterns import mask_credentials_in
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import File, StrPath, Tree
from agentfootprint.sources.in_order import LooseRows, RecordStore
from agentfootprint.sources.inventory import take_inventory
from agentfootprint.sources.records import Gap, Limits
from agentfootprint.sources.servers.server import Server
from agentfootprint.sources.stores import open_stores

_NOT_UNDERSTOOD = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class History(Struct, kw_only=True):
    """The conversations of a store. It is what `history --json` prints."""

    schema_version: int = 1
    conversations: list[Conversation]
    steps: int
    """The model's replies in all."""
    warnings: list[str]
    complete: bool = True
    """False where something is damaged, unreadable or past a limit."""


def read_history(
    store: StrPath | Tree,
    *,
    session: str | None = None,
    step: int | None = None,
    isolate: bool = True,
) -> History:
    """Rebuild a store's conversations from its bytes alone.

    Args:
        store: A file, a folder, or anything else that `scan` reads.
        session: Only this conversation or thread.
        step: Only what the model was given for its reply of this number, counting from 1.
        isolate: As for `scan`.
    """
    (opened,) = open_stores([store], old_versions=False).values()
    with Workers(1, isolate=isolate) as workers:
        history = workers.here().submit(_read_store, opened, session).result()
    return input_of_step(history, step)


def _read_store(store: Tree | Server, session: str | None) -> History:
    if isinstance(store, Server):
        history = gather_conversations([], [store], Limits())
    else:
        inventory = take_inventory([store])
        history = gather_conversations(inventory.files, [], Limits())
        history.warnings += [f"Could not read {e.name}: {e.cause}." for e in inventory.unreadable]
        history.complete &= not inventory.unreadable
    return only_session(history, session)


def only_session(history: History, session: str | None) -> History:
    """`history`, cut down to the conversations of one session, if one is named."""
    if session is None or not history.conversations:
        return history
    chosen = [each for each in history.conversations if each.session == session]
    if not chosen:
        names = list(dict.fromkeys(conversation.session for conversation in history.conversations))
        some = mask_credentials_in(", ".join(names[:20]))
        raise UsageError(f"No session is called {session!r}. There are: {some}")
    return with_only(history, chosen)


def with_only(history: History, chosen: list[Conversation]) -> History:
    return replace(history, conversations=chosen, steps=len(list(_replies(chosen))))


def gather_conversations(
    files: list[File],
    servers: Sequence[Server | LooseRows],
    limits: Limits,
    most_batches: int | None = None,
) -> History:
    """Every conversation in the files and servers. `most_batches` reads only the start of each."""
    readers: dict[str, Reader] = {}
    problems = _Problems()

    def reader_for(tool: str) -> Reader:
        if tool not in readers:
            readers[tool] = profiles()[tool].reader(tool) if tool else GeneralReader(tool)
        return readers[tool]

    stores: list[RecordStore] = [*with_sidecars(files), *servers]
    for store in stores:
        source = EntrySource(store, limits, reader_for, partial(problems.add_gap, store.name))
        for reader, entry in source.entries(most_batches):
            try:
                reader.read(entry)
            except UnknownRecordError as error:
                reader.pass_over(store.name, error)
            except RecursionError:
                problems.add_gap(store.name, limits.too_deep(0))
            except _NOT_UNDERSTOOD as error:
                problems.add_error(store.name, error)
    conversations = []
    for tool, reader in readers.items():
        try:
            reader.finish()
        except _NOT_UNDERSTOOD as error:
            problems.add_error(tool, error)
        conversations += reader.conversations()
        problems.add_those_of(reader)
    return History(
        conversations=conversations,
        steps=len(list(_replies(conversations))),
        warnings=problems.warnings(),
        complete=problems.all_was_read,
    )


class _Problems:
    """What could not be read or understood, counted by its place and cause."""

    def __init__(self) -> None:
        self.all_was_read = True
        self._counts: Counter[tuple[str, str]] = Counter()
        self._sentences: list[tuple[str, str]] = []

    def add_gap(self, place: str, gap: Gap) -> None:
        self.all_was_read &= gap.reason not in ("limit", "unreadable", "damaged")
        self._counts[place, f"{gap.reason}: {gap.detail}"] += 1

    def add_error(self, place: str, error: Exception) -> None:
        cause = mask_credentials_in(f"not understood: {type(error).__name__}: {error}")
        self._counts[place, cause[:160]] += 1

    def add_those_of(self, reader: Reader) -> None:
        for (place, kind), count in reader.unknown.items():
            self._counts[place, mask_credentials_in(f"of an unknown kind: {kind}")[:160]] += count
        self._sentences += dict.fromkeys(reader.warnings)

    def warnings(self) -> list[str]:
        counted = [
            (place, f"{plural(count, 'record')} {cause}.")
            for (place, cause), count in self._counts.items()
        ]
        return [
            f"{mask_credentials_in(place)}: {mask_credentials_in(sentence)}"
            for place, sentence in (*counted, *self._sentences)
        ]


def _replies(conversations: Sequence[Conversation]) -> Iterator[tuple[Conversation, int]]:
    """Each reply of the model, as its conversation and its index there."""
    for conversation in conversations:
        for index, message in enumerate(conversation.messages):
            if message.role == "assistant":
                yield conversation, index


def input_of_step(history: History, step: int | None) -> History:
    """`history`, cut down to the messages that came before the model's reply number `step`."""
    if step is None or not history.conversations:
        return history
    if not 1 <= step <= history.steps:
        raise UsageError(f"There is no step {step}: the model replied {history.steps:,} times.")
    conversation, index = list(_replies(history.conversations))[step - 1]
    given = replace(conversation, messages=conversation.messages[:index])
    return replace(history, conversations=[given])
