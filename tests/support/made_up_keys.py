"""Keys of every kind that a scan knows. They are random, and open nothing."""

import string
from random import Random

_ALPHANUMERIC = string.ascii_letters + string.digits


def made_up_keys(random: Random) -> list[str]:
    def some(count, symbols=_ALPHANUMERIC):
        return "".join(random.choices(symbols, k=count))

    body = "".join(some(64, _ALPHANUMERIC + "+/") + "\n" for _ in range(4))
    return [
        "ghp_" + some(36),
        "sk-ant-" + "api03-" + some(93, _ALPHANUMERIC + "-_") + "AA",
        "sk-proj-" + some(120),
        "sk-" + some(20) + "T3BlbkFJ" + some(20),
        "AKIA" + "".join(random.sample(string.ascii_uppercase, 16)),
        "AIzaSy" + some(33),
        "PRIVATE KEY-----\n" + body,
    ]


KEY, OTHER_KEY, *_ = made_up_keys(Random(0))
