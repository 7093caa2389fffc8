"""Searching stores and archives."""

from collections.abc import Iterable

from agentfootprint.archive.api import Archive
from agentfootprint.measure.engine.execute import ScanProgress
from agentfootprint.measure.search.results import Found
from agentfootprint.sources.files.tree import StrPath, Tree


def find(
    stores: StrPath | Tree | Archive | Iterable[StrPath | Tree | Archive],
    *,
    text: str | Iterable[str] | None = None,
    regex: str | None = None,
    credentials: bool = False,
    ignore_case: bool = False,
    show_content: bool = False,
    jobs: int | None = None,
    isolate: bool = True,
    progress: ScanProgress | None = None,
) -> Found:
    """Search stores through every encoding. Give one of `text`, `regex` and `credentials`."""
    raise NotImplementedError
