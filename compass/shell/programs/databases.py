"""Database clients: whether the statements they are given change anything."""

import re
from dataclasses import replace
from typing import Literal

from compass.model.things import Database
from compass.shell.changes import Report, as_name
from compass.shell.model import UNKNOWN

Harm = Literal["none", "changes", "destroys"]

_NOT_CODE = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_DESTROYS = {"drop", "delete", "truncate"}
_CHANGES = {
    *("insert", "update", "create", "alter", "replace", "merge", "upsert", "grant", "revoke"),
    *("vacuum", "reindex", "rename", "load", "call", "do", "refresh", "comment", "source"),
    *("kill", "import", "optimize", "exec", "execute", ".import", ".restore", ".read", "\\i"),
}
_CHANGING_FUNCTIONS = {
    *("pg_terminate_backend", "pg_cancel_backend", "pg_drop_replication_slot", "pg_promote"),
    *("setval", "lo_unlink"),
}
_MONGO_DESTROYS = re.compile(r"\.(?:drop\w*|delete\w+|remove|findOneAndDelete)\s*\(")
_MONGO_CHANGES = re.compile(
    r"\.(?:insert\w*|update\w*|replaceOne|save|create\w+|bulkWrite|rename\w+|find\w*And\w+)\s*\("
)


def sql_server(report: Report) -> None:
    arguments = report.arguments
    statements = arguments.values("-c", "--command", "-e", "--execute", "-q", "-Q", "--query")
    sql = ";".join(word.text for word in statements) or report.invocation.stdin or ""
    harm = harm_of_sql(sql)
    if harm == "none" and (arguments.has("-f", "--file") or sql.strip() == UNKNOWN):
        harm = "changes"  # a file of statements is nearly always a migration, a seed or a dump
    _report_server(harm, report)


def sql_file(report: Report) -> None:
    """sqlite3 and duckdb, whose first operand is the database."""
    arguments = report.arguments
    database, *statements = arguments.texts or [":memory:"]
    statements += [word.text for word in arguments.values("-c", "-cmd", "-s")]
    sql = "\n".join(statements) or report.invocation.stdin or ""
    report.files(re.findall(r"(?m)^\.(?:backup|save|output|once) +'?([^\s'|]+)", sql), "write")
    harm = "changes" if sql.strip() == UNKNOWN else harm_of_sql(sql)
    if database != ":memory:" and not arguments.has("-readonly"):
        change_database_file(database, harm, report)


def change_database_file(path: str, harm: Harm, report: Report) -> None:
    if harm == "none":
        return
    known, destroys = len(report.changes), harm == "destroys"
    report.file(path, "publish")
    report.changes[known:] = [
        replace(change, target=replace(change.target, destroys=destroys), destroys=destroys)
        for change in report.changes[known:]
    ]


def mongo(report: Report) -> None:
    code = report.arguments.value("--eval") or report.invocation.stdin or ""
    report.runs = True
    if _MONGO_DESTROYS.search(code):
        _report_server("destroys", report)
    elif _MONGO_CHANGES.search(code):
        _report_server("changes", report)


def harm_of_sql(sql: str) -> Harm:
    harm: Harm = "none"
    code = _NOT_CODE.sub(" ", sql).lower()
    for statement in re.split(r";|(?m:^(?=[.\\]))", re.sub(r"(?m)^[ \t]*([.\\].*)", r"\1;", code)):
        words = re.findall(r"[.\\]?\w+", statement)
        verbs = set(words[:1])
        if words[:1] == ["with"] or words[:2] == ["explain", "analyze"]:
            verbs = set(words) & {"insert", "update", "delete", "merge"}
        calls = set(words) & _CHANGING_FUNCTIONS if "select" in words[:1] else set()
        if verbs & _DESTROYS or ("alter" in verbs and "drop" in words):
            return "destroys"
        copies_in = verbs & {"copy", "\\copy"} and "from" in words and "to" not in words
        if verbs & _CHANGES or calls or copies_in or ("select" in verbs and "into" in words):
            harm = "changes"
    return harm


def _report_server(harm: Harm, report: Report) -> None:
    if harm == "none":
        return
    arguments, program = report.arguments, report.invocation.program
    database = arguments.value("-d", "--dbname", "-D", "--database") or "".join(arguments.texts[:1])
    # A connection string may hold a password.
    name = "" if "=" in database.partition("?")[0] else re.sub(r".*[/@]|\?.*", "", database)
    thing = Database(program, as_name(name))
    report.thing(thing, "publish", UNKNOWN not in name, harm == "destroys", subjects=[name])
