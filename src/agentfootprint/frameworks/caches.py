"""What tools unpack or cache for themselves, as their profiles describe it."""

import os
import re
from functools import cache

from agentfootprint.frameworks.recognise import profiles
from agentfootprint.sources.files.tree import File


def is_tool_cache(file: File) -> bool:
    """Whether a file is in a tool's cache. A cache that was itself named as the store is none."""
    path = "/" + file.address.replace(os.sep, "/")
    start_of_name = len(path) - len(file.name)
    return any(found.end() > start_of_name for found in _caches().finditer(path))


@cache
def _caches() -> re.Pattern[str]:
    globs = (glob for profile in profiles().values() for glob in profile.caches)
    patterns = [re.escape(glob).replace(r"\*", "[^/]*") for glob in globs]
    return re.compile(f"/(?:{'|'.join(patterns) or '(?!)'})(?=/|$)")
