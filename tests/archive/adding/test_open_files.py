"""Telling whether a file is open, from a list that may be two seconds old."""

import psutil

from agentfootprint.archive.adding.file_groups import SourceFile
from agentfootprint.archive.adding.open_files import OpenFiles


def group(path):
    return [SourceFile(path, b"", path.stat())]


def test_a_new_file_with_the_inode_of_one_that_was_open_is_not_open(tmp_path):
    open_files = OpenFiles(lambda: [psutil.Process()])
    with (old := tmp_path / "old").open("w"):
        assert open_files.include(group(old))
    # The list cannot tell this from a deletion and a new file, whose inode a test cannot choose.
    assert not open_files.include(group(old.rename(tmp_path / "new")))


def test_a_file_that_is_renamed_while_open_is_still_open(tmp_path):
    open_files = OpenFiles(lambda: [psutil.Process()])
    with (old := tmp_path / "old").open("w"):
        assert open_files.include(group(old))
        assert open_files.include(group(old.rename(tmp_path / "new")))
