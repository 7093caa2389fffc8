"""Tables with the names that OpenAI Agents gives its own, in either database, to alter at will."""

from contextlib import closing
from datetime import timedelta

import apsw
import psycopg

from agentfootprint import Archive, Selection, plan_prune, plan_restore


class ChatTables:
    def __init__(self, place, folder, further_columns="", key=None):
        self.place, self.archive = place, Archive(folder / "archive")
        self.is_postgres = isinstance(place, str)
        key = key or ("bigint GENERATED ALWAYS AS IDENTITY" if self.is_postgres else "INTEGER")
        self.run(
            f"""CREATE TABLE agent_sessions (
                    session_id text PRIMARY KEY, created_at text, updated_at text);
                CREATE TABLE agent_messages (
                    id {key} PRIMARY KEY,
                    session_id text REFERENCES agent_sessions ON DELETE CASCADE,
                    message_data text, created_at text {further_columns})"""
        )

    def connect(self):
        if self.is_postgres:
            return psycopg.connect(self.place, autocommit=True)
        return apsw.Connection(str(self.place))

    def run(self, statements):
        with closing(self.connect()) as db:
            cursor = db.execute(statements)
            return cursor.fetchall() if not self.is_postgres or cursor.description else []

    def say(self, session, *messages):
        rows = ", ".join(f"('{session}', '{message}')" for message in messages)
        self.run(
            f"""INSERT INTO agent_sessions VALUES ('{session}', '2020-01-01', '2020-01-01')
                ON CONFLICT DO NOTHING;
                INSERT INTO agent_messages (session_id, message_data) VALUES {rows}"""
        )

    def said(self, session):
        query = f"SELECT message_data FROM agent_messages WHERE session_id = '{session}'"
        return [message for (message,) in self.run(f"{query} ORDER BY id")]

    def plan(self, *sessions):
        selection = Selection(sessions=sessions)
        return plan_prune(self.place, selection, archive=self.archive, quiet_for=timedelta(0))

    def prune(self, *sessions):
        outcome = self.plan(*sessions).apply()
        assert not outcome.failures
        return outcome

    def restore(self, *sessions):
        return plan_restore(self.place, self.archive, sessions).apply()


def reasons(outcome):
    return {each.name: each.why for each in outcome.left}
