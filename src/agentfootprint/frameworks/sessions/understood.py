"""Whether a tool's rules describe all of a database's sessions, so that none is half removed."""

from agentfootprint.frameworks.session_rules import Rows, SessionRules, SharedRows
from agentfootprint.sources.sql import Sql


def schema_doubt(tool: str, rules: SessionRules, sql: Sql) -> str | None:
    """Why the tool's sessions in this database may have parts that its rules do not describe."""
    if not rules.required:
        return None
    tables = sql.tables()
    present = [rule for rule in (*rules.rows, *rules.shared) if rule.table in tables]
    understood = {rule.table for rule in present if fits(rule, sql)}
    if not understood:
        return None
    if missing := set(rules.required) - understood:
        problem = "has other columns than" if min(missing) in tables else "is missing, unlike in"
        return f"table {min(missing)} {problem} the versions of {tool} that are known"
    for rule in present:
        is_keyed = not rule.via and sql.columns(rule.table).issuperset(rule.session.split())
        if is_keyed and rule.table not in understood:
            return f"table {rule.table} lacks a column that {tool} has"
    for table, target in sorted(sql.references()):
        if target in understood and table not in understood:
            return f"table {table} refers to {tool}'s {target}, and no rule describes it"
    return None


def fits(rule: Rows, sql: Sql) -> bool:
    """Whether the rule's table is there, with all the columns that the rule counts on."""
    own, further = sql.columns(rule.table), rule.columns.split()
    if isinstance(rule, SharedRows):
        return own.issuperset([rule.key, *further])
    if (via := rule.via) is None:
        return own.issuperset([*rule.session.split(), *further])
    is_joined = sql.columns(via.table).issuperset([*rule.session.split(), via.key])
    return is_joined and own.issuperset([via.column, *further])
