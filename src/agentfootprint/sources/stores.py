"""What a user named, to something that can be read."""

import os
import re
from collections.abc import Sequence

from agentfootprint.core.errors import UsageError
from agentfootprint.core.text import valid_text
from agentfootprint.sources.bucket_tree import BucketTree
from agentfootprint.sources.buckets import is_bucket_url
from agentfootprint.sources.postgres.address import Address, is_postgres_url, parse_address
from agentfootprint.sources.tree import Folder, StrPath, Tree

_CONNECTION = re.compile(r"[A-Za-z][\w+.-]+://|(.*\s)?password\s*=")


def open_stores(given: Sequence[StrPath | Tree]) -> dict[str, Tree | Address]:
    """By a name that is safe to print."""
    stores: dict[str, Tree | Address] = {}
    for store in (path if isinstance(path, Tree) else os.fspath(path) for path in given):
        if isinstance(store, Tree):
            stores[valid_text(store)] = store
        elif is_postgres_url(store):
            address = parse_address(store)
            stores[address.name] = address
        elif is_bucket_url(store):
            stores[valid_text(store)] = BucketTree(store, prefixed=len(given) > 1)
        elif _CONNECTION.match(store):  # Not repeated in the message: it may hold a password.
            raise UsageError(
                "That kind of address cannot be read. Give a path, or an address that begins with "
                "postgresql://, s3://, az:// or gs://."
            )
        else:
            stores[valid_text(os.fsencode(store))] = Folder(store, prefixed=len(given) > 1)
    return stores
