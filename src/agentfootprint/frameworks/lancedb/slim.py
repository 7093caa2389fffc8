"""Removing a table's old versions with Lance's own cleanup.

LanceDB's `optimize` would also rewrite the data and the indexes, which could not be undone and may
change a search's answers. So this calls the cleanup alone, in the library beneath LanceDB.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.extras import require
from agentfootprint.frameworks.lancedb.versions import OLD_VERSIONS, versions_among
from agentfootprint.frameworks.leftovers import Leftover, Leftovers, StoreFiles
from agentfootprint.frameworks.slim_rules import CannotSlimError, DeleteLeftovers


def _find_what_lance_would_remove(files: StoreFiles) -> list[Leftover]:
    """The old versions' files, and those of failed writes, which Lance takes after a week."""
    manifests = [version.paths[0] for version in OLD_VERSIONS.find(files)]
    if not manifests:
        return []
    folder = Path(files[manifests[0]].address).parents[1]
    paths = _candidates(_open(folder), folder, manifests)
    if not paths <= files.keys():
        raise CannotSlimError("Lance would remove files that were not listed")
    return [Leftover("old versions", tuple(sorted(paths)))] if paths else []


def _clean_up(folder: Path, archived: set[str]) -> None:
    table = _open(folder)
    if _candidates(table, folder, archived) != archived:
        raise CannotSlimError("it has changed since the plan")
    failures = table.cleanup_old_versions(**_only_versions_in(archived)).failed_deletes
    if failures:
        raise FootprintError(f"Lance could not delete {failures:,} of the files in {folder}.")


def _open(folder: Path) -> Any:
    try:
        require("lance", "lancedb")
    except FootprintError as error:
        raise CannotSlimError(f"only Lance removes its old versions. {error}") from None
    import lance

    try:
        return lance.dataset(folder.resolve())
    except (OSError, ValueError) as error:
        raise CannotSlimError(f"Lance cannot open it: {error}") from None


def _candidates(table: Any, folder: Path, paths: Iterable[str]) -> set[str]:
    """The files that would go with the versions whose manifests are among `paths`."""
    everything = sum(len(names) for _, _, names in os.walk(folder))
    try:
        explained = table.explain_cleanup_old_versions(
            **_only_versions_in(paths), include_files=True, max_files=everything
        )
    except (OSError, ValueError) as error:
        raise CannotSlimError(f"Lance cannot plan its cleanup: {error}") from None
    if explained.candidate_files_truncated:
        raise CannotSlimError("it is being written")
    # Lance gives whole paths, without the leading slash.
    prefix = folder.resolve().as_posix().lstrip("/") + "/"
    return {file.path.removeprefix(prefix) for file in explained.candidate_files}


def _only_versions_in(paths: Iterable[str]) -> dict[str, Any]:
    """Naming them spares a version that a writer has made old since the plan."""
    return {"versions": list(versions_among(paths)), "error_if_tagged_old_versions": False}


RULES = (
    DeleteLeftovers(
        name="lancedb-old-versions",
        removes="every version of a table but the latest and the tagged",
        price="Those versions can no longer be checked out, and a reader that is on one fails.",
        proved_on=("LanceDB 0.42.1",),
        findings="old-versions",
        leftovers=Leftovers("old-versions", OLD_VERSIONS.marker, _find_what_lance_would_remove),
        operation=_clean_up,
    ),
)
