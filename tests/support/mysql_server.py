"""A MariaDB server of the tests' own, on loopback.

To run the tests on MySQL instead, set MYSQLD to the path of its `mysqld`. LangGraph's saver
cannot make its tables on 9.6, which refuses MD5 in a generated column.
"""

import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import pymysql
import pytest

from agentfootprint.core.waiting import Wait
from support.postgres_server import PASSWORD, SERVER_USER, free_port, server_folder

MYSQLD = os.environ.get("MYSQLD")
_SETTINGS = ["--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4"]
_OF_MYSQL = ["--mysqlx=off", "--skip-log-bin"]
# The saver's query compares a column with text of the connection's collation.
_OF_MARIADB = ["--innodb-log-file-size=16M", "--collation-server=utf8mb4_general_ci"]


def _program(name):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or pytest.skip("needs MariaDB's server programs")


@contextmanager
def running_mysql():
    """The URL, without a database, of a server on which `agent` may do anything."""
    with server_folder() as folder:
        port, socket = free_port(), folder / "socket"
        common = ["--no-defaults", f"--datadir={folder}/data", *_SETTINGS]
        if MYSQLD:
            server = [MYSQLD, *common, *_OF_MYSQL]
            install = [*server, "--initialize-insecure"]
        else:
            server = [_program("mariadbd"), *common, *_OF_MARIADB]
            install = [_program("mariadb-install-db"), *common, *_OF_MARIADB, "--skip-test-db"]
        subprocess.run(install, cwd=folder, user=SERVER_USER, check=True, capture_output=True)
        (folder / "start.sql").write_text(
            f"CREATE USER agent IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO agent WITH GRANT OPTION;\n"
        )
        server += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={socket}"]
        server += [f"--init-file={folder}/start.sql", "--skip-name-resolve"]
        url = f"mysql://agent:{PASSWORD}@127.0.0.1:{port}"
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(server, cwd=folder, user=SERVER_USER, stdout=log, stderr=log)
        try:
            wait = Wait("the server to start", 120, usual_seconds=120)
            while not _takes_connections(url):
                assert process.poll() is None, (folder / "log").read_text()
                wait.pause()
            yield url
        finally:
            process.kill()
            process.wait()


def connect(url):
    parts = urlsplit(url)
    return pymysql.connect(
        host=parts.hostname,
        port=parts.port,
        user=parts.username,
        password=parts.password,
        database=parts.path[1:] or None,
        autocommit=True,
        ssl_disabled=True,
    )


def execute(url, *statements):
    """Runs the statements, and gives the rows of the last."""
    with connect(url) as db, db.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall()


def new_mysql_database(server):
    name = f"db-{uuid.uuid4().hex}"  # The server escapes the hyphen in its folder's name.
    execute(server, f"CREATE DATABASE `{name}`")
    return f"{server}/{name}"


def _takes_connections(url):
    try:
        connect(url).close()
    except pymysql.OperationalError:
        return False
    return True
