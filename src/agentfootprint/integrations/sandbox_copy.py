"""Folders in an Inspect sandbox, copied to this machine through the sandbox's own API."""

import tarfile
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path, PurePosixPath
from string import ascii_lowercase
from tempfile import TemporaryFile
from typing import IO

from anyio import to_thread
from inspect_ai.util import SandboxEnvironment, SandboxEnvironmentLimits

from agentfootprint.core.errors import FootprintError

_PART_BYTES = 16 << 20
_LOCATE = """
case $1 in "~" | "~/"*) set -- "$HOME${1#"~"}" ;; esac
if [ -e "$1" ]; then CDPATH= cd -- "$1" && pwd -P; fi
"""
# In parts, because `read_file` has a size limit and `exec` may cut its output without a word.
_PACK = """
set -e
cd "$1"
if tar -cSf /dev/null /dev/null 2>/dev/null; then sparse=-S; else sparse=; fi
{ tar -c $sparse -f - --exclude="${2##*/}" . || : >"$2/failed"; } | split -a 6 -b "$3" - "$2/"
[ ! -e "$2/failed" ]
ls "$2" | wc -l
"""


async def locate(box: SandboxEnvironment, path: str) -> PurePosixPath | None:
    """A folder's real path, or None if it does not exist."""
    found = (await _shell(box, _LOCATE, path)).removesuffix("\n")
    return PurePosixPath(found) if found else None


async def copy_out(box: SandboxEnvironment, roots: Sequence[PurePosixPath], mirror: Path) -> None:
    """Each root goes to its own absolute path under `mirror`."""
    for root in set(roots):
        if not any(parent in roots for parent in root.parents):
            with TemporaryFile() as packed:
                await _download(box, root, packed)
                await to_thread.run_sync(_unpack, packed, root, mirror)


async def _download(box: SandboxEnvironment, root: PurePosixPath, packed: IO[bytes]) -> None:
    scratch = (await _shell(box, 'mktemp -d "${TMPDIR:-/tmp}/agentfootprint-XXXXXXXX"')).strip()
    try:
        size = min(_PART_BYTES, SandboxEnvironmentLimits.MAX_READ_FILE_SIZE)
        parts = int(await _shell(box, _PACK, str(root), scratch, str(size)))
        for letters in islice(product(ascii_lowercase, repeat=6), parts):
            packed.write(await box.read_file(f"{scratch}/{''.join(letters)}", text=False))
    finally:
        await _shell(box, 'rm -r -- "$1"', scratch)


def _unpack(packed: IO[bytes], root: PurePosixPath, mirror: Path) -> None:
    files: set[str] = set()

    def regular(member: tarfile.TarInfo, _: str) -> tarfile.TarInfo | None:
        """The sandbox is not trusted: only files and their hard links, and only under `mirror`."""
        if not (member.isfile() or (member.islnk() and member.linkname in files)):
            return None
        files.add(member.name)
        return tarfile.data_filter(member, str(folder))

    folder = mirrored(root, mirror)
    folder.mkdir(parents=True, exist_ok=True)
    packed.seek(0)
    try:
        with tarfile.open(fileobj=packed, mode="r:") as archive:
            archive.extractall(folder, filter=regular)
    except (tarfile.TarError, OSError) as error:
        raise FootprintError(f"Cannot copy {root} from the sandbox: {error}.") from None


def mirrored(root: PurePosixPath, mirror: Path) -> Path:
    folder = mirror.joinpath(*root.parts[1:]).resolve()
    if not folder.is_relative_to(mirror):
        raise FootprintError(f"The sandbox gave {root} as a real path, which it is not.")
    return folder


async def _shell(box: SandboxEnvironment, script: str, *arguments: str) -> str:
    done = await box.exec(["sh", "-c", script, "sh", *arguments])
    if not done.success:
        cause = done.stderr.strip()[-500:] or f"exit code {done.returncode}"
        raise FootprintError(f"Cannot copy from the sandbox: {cause}")
    return done.stdout
