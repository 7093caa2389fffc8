"""Where a report goes: a file that appears whole, or standard output."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.report.terminal import printable

if TYPE_CHECKING:
    from agentfootprint.report.saved import Results

STDOUT = Path("-")


def check_output(path: Path | None, *suffixes: str) -> None:
    """Before the work is done. A slip such as `scan --html store.db` must not cost the store."""
    if path is None or path == STDOUT:
        return
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file that ends in {suffixes[0]}.")
    check_folder(path.parent)
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in suffixes:
        raise UsageError(f"{path} exists and does not end in {suffixes[0]}, so it is left alone.")


def check_folder(path: Path) -> None:
    """One that is missing is made when it is written to."""
    for folder in (path, *path.parents):
        if folder.is_file():
            raise UsageError(f"{folder} is a file, so nothing can be written into it.")


def check_page(path: Path | None) -> None:
    check_output(path, ".html", ".htm")


def save_page(results: "Results", path: Path | None) -> None:
    """For `--html`. The charts' library is slow to import, so only a page pays for it."""
    if path:
        from agentfootprint.report.page import make_document, render_page

        write_output(path, render_page(make_document(results)).encode())
        print(f"Page: {printable(str(path))}", file=sys.stderr)


def write_output(path: Path, data: bytes) -> None:
    if path == STDOUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_bytes(data)
    else:
        path = path.resolve()
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(data)
            partial.replace(path)
        except OSError as error:  # Its own message would name the partial file.
            raise FootprintError(f"Cannot write {path}: {error.strerror}.") from None
        finally:
            partial.unlink(missing_ok=True)
