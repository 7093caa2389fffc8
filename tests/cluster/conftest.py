import shutil

import obstore.store
import pytest
from known_stores import make_document
from support import write_jsonl


@pytest.fixture(scope="module")
def fleet(stores, tmp_path_factory):
    """Real databases, and logs that repeat one another, some with names that URLs must escape."""
    folder = tmp_path_factory.mktemp("fleet")
    shutil.copytree(stores / "current/langgraph-killed-5", folder / "killed")
    shutil.copytree(stores / "file-qa/langgraph", folder / "quiet")
    for name in ("plain", "50% [ü] #1+?", "a%20b"):
        records = ({"text": make_document(4000, f"{n}")} for n in range(300))
        write_jsonl(folder / "logs" / f"{name}.jsonl", records)
    (folder / "empty").touch()
    return folder


@pytest.fixture(scope="module")
def fleet_url(fleet, s3):
    store = obstore.store.from_url("s3://bucket/fleet", client_options={"allow_http": True})
    for path in filter(lambda path: path.is_file(), fleet.rglob("*")):
        store.put(path.relative_to(fleet).as_posix(), path.read_bytes())
    return "s3://bucket/fleet"
