"""Which files of a Lance table only its earlier versions need."""

import re
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from agentfootprint.frameworks.lancedb.manifest import read_manifest
from agentfootprint.frameworks.leftovers import Leftover, Leftovers, StoreFiles
from agentfootprint.sources.files.tree import File

_MANIFEST = re.compile(r"_versions/([0-9]{1,20})\.manifest")
_DETACHED_OR_BRANCH = re.compile(r"_versions/d[0-9]+\.manifest|_refs/branches/.*|tree/.*")
_TAG = re.compile(r"_refs/tags/.*\.json")
_LARGEST_MANIFEST = 64_000_000
# Newer tables count down from the largest 64-bit number, so that the latest is listed first.
_COUNTDOWN_START, _COUNTDOWN_DIGITS = 2**64 - 1, 20


class _Tag(msgspec.Struct):
    version: int


def find_old_versions(files: StoreFiles) -> list[Leftover]:
    """Each version but the latest and the tagged, with the files that it was the last to need.

    The manifest is the first of them. A file that no version names is left out: a write that is
    under way may be about to.
    """
    if any(map(_DETACHED_OR_BRANCH.fullmatch, files)):
        raise ValueError("it has branches, which may need any version's files")
    if len({id(file.tree) for file in files.values()}) > 1:
        raise ValueError("its folders were named one by one, so its tags may be left out")
    manifests = versions_among(files)
    tags = (_read(files[path]) for path in filter(_TAG.fullmatch, files))
    kept = {max(manifests), *(msgspec.json.decode(tag, type=_Tag).version for tag in tags)}
    unneeded = _by_name_in_manifests(files)
    present, leftovers = set(unneeded), []
    for version in sorted(manifests, key=lambda each: (each in kept, each), reverse=True):
        manifest = read_manifest(_read(files[manifests[version]]))
        if manifest.version != version:
            raise ValueError("a manifest is not of the version that its name gives")
        missing = manifest.needs - present if version in kept else ()
        if any(name.startswith("data/") for name in missing):
            raise ValueError("only a part of it is here")
        paths = [path for name in manifest.needs for path in unneeded.pop(name, ())]
        if version not in kept:
            leftovers.append(Leftover(str(version), (manifests[version], *sorted(paths))))
    return leftovers


def versions_among(paths: Iterable[str]) -> dict[int, str]:
    """The paths that are manifests, by their versions."""
    return {_version(found[1]): found[0] for found in map(_MANIFEST.fullmatch, paths) if found}


def _version(digits: str) -> int:
    return _COUNTDOWN_START - int(digits) if len(digits) == _COUNTDOWN_DIGITS else int(digits)


def _by_name_in_manifests(files: StoreFiles) -> dict[str, list[str]]:
    """The paths of the files, by what a manifest calls them. It names an index by its folder."""
    named = defaultdict(list)
    for path in files:
        is_in_index = path.startswith("_indices/")
        named["/".join(path.split("/")[:2]) if is_in_index else path].append(path)
    return named


def _read(file: File) -> bytes:
    if file.size > _LARGEST_MANIFEST:
        raise ValueError("a manifest or tag is too large to read")
    with file.tree.open(file) as stream:
        return stream.read(file.size)


OLD_VERSIONS = Leftovers("old-versions", _MANIFEST, find_old_versions)
