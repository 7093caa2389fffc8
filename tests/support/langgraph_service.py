"""A LangGraph service of several processes, and users who notice a lost, doubled or stale turn."""

import asyncio
import itertools
import multiprocessing
import operator
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph

from agentfootprint.checkpointer.migration.in_place import to_compact
from agentfootprint.cli.main import run
from support.checkpoint_keys import AES_KEY, langgraph_aes
from support.langgraph_graphs import extend, stock, text, thread
from support.processes import wait_until
from support.saver_modes import opened

USERS = 4
TURNS_OF_A_CONVERSATION = 8
# The server imports LangGraph once, so a process starts in milliseconds.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "agentfootprint.checkpointer.saver",
        "agentfootprint.cli.main",
        "agentfootprint.shrink.converting",
        "langgraph.checkpoint.sqlite",
        "langgraph.checkpoint.postgres",
        "langgraph.graph",
        "pytest",
    ]
)


class State(TypedDict, total=False):
    """The same entries twice. No reducer merges equal ones, so a doubled write shows."""

    whole: Annotated[list, operator.add]
    deltas: Annotated[list, DeltaChannel(extend, snapshot_frequency=5)]


def entry(role, turn):
    said = [(role, turn, text(f"{role}{turn}", 600))]
    return {"whole": said, "deltas": said}


def agent(saver):
    def answer(state):
        return entry("answer", state["whole"][-1][1])

    return StateGraph(State).add_node(answer).add_edge(START, "answer").compile(saver)


def transcripts(state):
    return {name: [tuple(said) for said in state.get(name, [])] for name in State.__annotations__}


def serde_for(key):
    """A service that gives CompactSaver a key has always used LangGraph's own encryption."""
    return langgraph_aes() if key else None


def _serve(place, pipes, connection, is_async, options):
    """Answer each user's turns in a thread. With no `connection`, it runs the stock saver."""
    serde = serde_for(options.get("key"))

    def answer_user(pipe, invoke):
        with suppress(EOFError):
            pipe.send("ready")
            while True:
                name, turn = pipe.recv()
                try:
                    reply = transcripts(invoke(entry("question", turn), thread(name)))
                except Exception as error:  # noqa: BLE001 (the test judges it)
                    reply = f"{type(error).__name__}: {error}"
                pipe.send(reply)

    async def serve():
        loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            if connection is None:
                graph = agent(stack.enter_context(stock(place, serde)))
            else:
                graph = agent(
                    await stack.enter_async_context(
                        opened(place, connection, serde=serde, **options)
                    )
                )

            def invoke_in_loop(*arguments):
                return asyncio.run_coroutine_threadsafe(graph.ainvoke(*arguments), loop).result()

            invoke, threads = (
                invoke_in_loop if is_async else graph.invoke,
                ThreadPoolExecutor(USERS),
            )
            await asyncio.gather(
                *(loop.run_in_executor(threads, answer_user, pipe, invoke) for pipe in pipes)
            )

    asyncio.run(serve())


def start_migrating(place, key, *options, killed_at=None):
    """Run `migrate --in-place` in a process of its own.

    At thread number `killed_at` it gets SIGKILL, with the stock rows deleted but not committed.
    """
    arguments = ["migrate", place, "--in-place", "--yes", *options]
    keys = {"AGENTFOOTPRINT_CHECKPOINT_KEY": key.hex(), "LANGGRAPH_AES_KEY": AES_KEY} if key else {}
    process = _PROCESSES.Process(
        target=_run_command, args=(arguments, keys, killed_at), daemon=True
    )
    process.start()
    return process


def exit_code(process):
    process.join(180)
    return process.exitcode


def _run_command(arguments, variables, killed_at):
    delete, numbers = to_compact.delete_stock_thread, itertools.count(1)

    def delete_and_perhaps_die(sql, thread_id):
        delete(sql, thread_id)
        if next(numbers) == killed_at:
            sql.rows("SELECT 1")  # Statements are held back until an answer is needed.
            signal.raise_signal(signal.SIGKILL)

    to_compact.delete_stock_thread = delete_and_perhaps_die
    os.environ.update(variables)
    sys.exit(run(arguments))


class Process:
    """One process of the service, with a line to each user."""

    def __init__(self, place, connection, is_async, options):
        self.pipes, theirs = zip(*(_PROCESSES.Pipe() for _ in range(USERS)), strict=True)
        arguments = (place, theirs, connection, is_async, options)
        self.system = _PROCESSES.Process(target=_serve, args=arguments, daemon=True)
        self.system.start()
        for pipe in theirs:
            pipe.close()
        assert [pipe.recv() for pipe in self.pipes] == ["ready"] * USERS
        self.answered, self.busy_with, self.errors, self.was_killed = 0, set(), [], False

    def ask(self, user, name, turn):
        """The state after the turn, or None if the user was given no answer."""
        try:
            self.pipes[user].send((name, turn))
            reply = self.pipes[user].recv()
        except (EOFError, OSError):
            assert self.was_killed, "A process died by itself."
            return None
        finally:
            self.busy_with.discard(user)
        if isinstance(reply, str):
            self.errors.append(reply)
            return None
        self.answered += 1
        return reply


class Conversation:
    """What a user knows: the last state that was answered, and the turns in doubt since."""

    def __init__(self, name):
        self.name, self.known, self.in_doubt = name, transcripts({}), set()

    def check(self, state, turn=None):
        """It holds all that was answered, then at most the turns in doubt, and then this turn."""
        ending = (
            [] if turn is None else [entry(r, turn)["whole"][0] for r in ("question", "answer")]
        )
        for channel, entries in state.items():
            known, where = self.known[channel], f"{self.name}, turn {turn}, {channel}"
            between = entries[len(known) : len(entries) - len(ending)]
            outline = f"{where}: {[e[:2] for e in known]} became {[e[:2] for e in entries]}"
            assert entries == known + between + ending, outline
            assert {said[1] for said in between} <= self.in_doubt, outline
            assert max(Counter(between).values(), default=1) == 1, outline
        self.known, self.in_doubt = state, set()


class Service:
    """Users who keep talking, each turn to a process chosen at random."""

    def __init__(self, place):
        self.place, self.conversations = place, []
        self._serving, self._started = [], []
        self._routing, self._is_over = threading.Lock(), threading.Event()
        self._is_awaited = threading.Event()
        self._threads, self._users = ThreadPoolExecutor(USERS), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_over.set()
        for process in self._started:
            process.was_killed = True
            process.system.kill()
            process.system.join()
        self._threads.shutdown()

    def start(self, connection=None, *, is_async=False, place=None, **options):
        """Add a process: a CompactSaver on that kind of connection, or else the stock saver."""
        process = Process(place or self.place, connection, is_async, options)
        self._started.append(process)
        with self._routing:
            self._serving.append(process)
        self._users = self._users or [self._threads.submit(self._talk, n) for n in range(USERS)]
        return process

    def retire(self, process):
        """Take a process out as a rolling deploy does, once its turns are over."""
        with self._routing:
            self._serving.remove(process)
        self.wait_until(lambda: not process.busy_with)

    def kill(self, process):
        """Send SIGKILL to a process while it has a turn in hand."""
        self.wait_until(lambda: process.busy_with)
        with self._routing:
            self._serving.remove(process)
            process.was_killed = True
            process.system.kill()

    def carry_on(self, *processes, turns=4):
        """Wait until each of these, or each that serves, has answered some more turns."""
        goals = {each: each.answered + turns for each in processes or self._serving}
        errors = {each: len(each.errors) for each in goals}

        def is_reached():
            failures = {error for each in goals for error in each.errors[errors[each] :]}
            assert not failures, failures
            return all(each.answered >= goal for each, goal in goals.items())

        self._is_awaited.set()
        self.wait_until(is_reached)
        self._is_awaited.clear()

    def wait_until(self, condition):
        def holds():
            for user in self._users:
                if user.done():
                    user.result()  # It raises what the user has noticed.
            return condition()

        wait_until(holds)

    def finish(self, saver):
        """Let the last turns end, and check that `saver` holds every conversation."""
        self._is_over.set()
        for user in self._users:
            user.result(timeout=90)
        graph = agent(saver)
        for conversation in self.conversations:
            conversation.check(transcripts(graph.get_state(thread(conversation.name)).values))

    def _talk(self, user):
        """A user keeps one conversation throughout, and between its turns starts short ones."""
        choices, turn = random.Random(user), 0
        lasting = self._begin(f"{user}-lasting")
        while not self._is_over.is_set():
            if turn % TURNS_OF_A_CONVERSATION == 0:
                recent = self._begin(f"{user}-from-{turn}")
            conversation = choices.choice([lasting, recent])
            turn += 1
            with self._routing:
                process = choices.choice(self._serving)
                process.busy_with.add(user)
            started = time.monotonic()
            if state := process.ask(user, conversation.name, turn):
                conversation.check(state, turn)
            else:
                conversation.in_doubt.add(turn)
            # The slower the machine, the longer the pause, or the load would outrun a conversion.
            self._is_awaited.wait(choices.uniform(0, 8) * (time.monotonic() - started))

    def _begin(self, name):
        self.conversations.append(conversation := Conversation(name))
        return conversation
