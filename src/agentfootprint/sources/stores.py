"""Opening the stores that a user named: paths, buckets and database servers."""

import os
from collections.abc import Sequence

from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import Kind, parse_operand
from agentfootprint.core.text import valid_text
from agentfootprint.sources.buckets.tree import BucketTree
from agentfootprint.sources.files.tree import Folder, StrPath, Tree
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.servers.server import Server


def open_stores(
    given: Sequence[StrPath | Tree], *, old_versions: bool = True
) -> dict[str, Tree | Server]:
    """Each store as a tree or a server, under a name that is safe to print.

    Args:
        old_versions: Include what a versioned bucket keeps of replaced and deleted objects.
    """
    prefixed = len(given) > 1
    return dict(_open_store(store, prefixed, old_versions) for store in given)


def _open_store(
    store: StrPath | Tree, prefixed: bool, old_versions: bool
) -> tuple[str, Tree | Server]:
    if isinstance(store, Tree):
        return valid_text(store), store
    operand = parse_operand(store)
    if operand.is_address and (server := server_at(operand.reveal())):
        return server.name, server
    match operand.kind:
        case Kind.PATH:
            return valid_text(os.fsencode(store)), Folder(store, prefixed=prefixed)
        case Kind.BUCKET:
            url = operand.reveal()  # The tree refuses one that holds a secret.
            return valid_text(url), BucketTree(url, prefixed, old_versions)
        case _:
            raise UsageError(
                "That kind of address cannot be read. Give a path, or an address that begins with "
                "postgresql://, mongodb://, redis://, mysql://, s3://, az:// or gs://."
            )
