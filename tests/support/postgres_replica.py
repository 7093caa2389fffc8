"""A PostgreSQL primary and its synchronous replica, on loopback."""

import signal
import subprocess
from contextlib import ExitStack, contextmanager

import psycopg

from agentfootprint.core.waiting import Wait
from support.postgres_server import (
    SERVER_USER,
    free_port,
    new_database,
    program,
    running_server,
    server_folder,
    server_process,
    through,
)


class ReplicatedPair:
    """`primary` and `replica` are the servers' URLs. `url` names an empty database on both."""

    def __init__(self, primary, replica, stop_primary):
        self.primary, self.replica = primary, replica
        self.url = through(new_database(primary), primary, replica)
        self.kill_primary = stop_primary
        """Stops it as a crash would, with no checkpoint and no goodbye."""

    def promote(self):
        assert _value(self.replica, "SELECT pg_promote()")

    def fail_over(self):
        self.kill_primary()
        self.promote()


@contextmanager
def replicated():
    with ExitStack() as first_server, server_folder() as folder:
        primary = first_server.enter_context(running_server())
        backup = [program("pg_basebackup"), "-d", primary, "-D", "data", "-R", "-N", "-c", "fast"]
        subprocess.run(backup, cwd=folder, user=SERVER_USER, check=True, capture_output=True)
        port = str(free_port())
        replica = through(primary, f"//127.0.0.1:{port}")
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with server_process([*command, "--fsync=off"], folder, replica, signal.SIGQUIT):
            _make_synchronous(primary)
            yield ReplicatedPair(primary, replica, first_server.close)


def _make_synchronous(primary):
    with psycopg.connect(primary, dbname="postgres", autocommit=True) as db:
        db.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        db.execute("ALTER SYSTEM SET synchronous_commit = remote_apply")
        db.execute("SELECT pg_reload_conf()")
    wait = Wait("the replica to be synchronous", 60, usual_seconds=60)
    while not _value(primary, "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'"):
        wait.pause()


def _value(server, query):
    with psycopg.connect(server, dbname="postgres", autocommit=True) as db:
        return db.execute(query).fetchone()[0]
