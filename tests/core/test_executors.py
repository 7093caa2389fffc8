"""A signal stops a worker's call, and never the sending of its result."""

import signal

import pytest

from agentfootprint.core.executors import local_processes

SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])


@SIGNALS
def test_a_result_on_its_way_arrives_whole_and_no_other_call_begins(number):
    def work():
        class SignalsWhenSent:
            def __reduce__(self):
                signal.raise_signal(number)
                return str, ("whole",)

        return SignalsWhenSent()

    with local_processes(1) as pool:
        assert pool.submit(work).exception(60) is None
        assert isinstance(pool.submit(str).exception(60), KeyboardInterrupt)


@SIGNALS
def test_a_call_is_interrupted_once_so_that_it_can_clear_up(number):
    def work():
        try:
            signal.raise_signal(number)
        except KeyboardInterrupt:
            signal.raise_signal(number)
            return "cleared up"

    with local_processes(1) as pool:
        outcome = pool.submit(work)
        assert outcome.exception(60) is None
        assert outcome.result() == "cleared up"
