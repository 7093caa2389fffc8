"""Asking before a store is changed."""

import sys

from agentfootprint.core.errors import UsageError


def goes_ahead(*, yes: bool, has_work: bool = True) -> bool:
    """Whether the user agrees to the plan. With no terminal, even an empty plan needs `yes`."""
    if yes:
        return True
    if sys.stdin is None or not sys.stdin.isatty():
        raise UsageError("There is no terminal to ask on, so nothing has changed. Add --yes.")
    if not has_work:
        return True
    sys.stdout.flush()
    print("\nGo ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        return True
    print("Nothing has changed.", file=sys.stderr)
    return False
