"""Asking before a store is changed."""

import sys


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def is_confirmed() -> bool:
    sys.stdout.flush()
    print("\nGo ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
