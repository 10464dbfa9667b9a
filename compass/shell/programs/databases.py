"""Database clients: whether the statements they are given change anything."""

import re
from typing import Literal

from compass.model.effect import Database
from compass.shell.changes import Report, as_name
from compass.shell.model import UNKNOWN

Harm = Literal["none", "changes", "unseen", "destroys"]
_GRAVEST_FIRST: tuple[Harm, ...] = ("destroys", "unseen", "changes")

_NOT_CODE = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_DESTROYS = {"drop", "delete", "truncate"}
_CHANGES = {
    *("insert", "update", "create", "alter", "replace", "merge", "upsert", "grant", "revoke"),
    *("vacuum", "reindex", "rename", "load", "call", "do", "refresh", "comment"),
    *("kill", "import", "optimize", "exec", "execute", ".import"),
}
_RUNS_A_FILE = {"source", ".restore", ".read", "\\i"}
_CHANGING_FUNCTIONS = {
    *("pg_terminate_backend", "pg_cancel_backend", "pg_drop_replication_slot", "pg_promote"),
    *("setval", "lo_unlink"),
}
# Each setting's options, and the variables that stand in for them.
_CONNECTION_SETTINGS = {
    "dbname": ((), ("PGDATABASE",)),
    "host": (("-h", "--host"), ("PGHOST", "PGHOSTADDR", "MYSQL_HOST")),
    "port": (("--port",), ("PGPORT", "MYSQL_TCP_PORT")),
    "service": (("--login-path", "--defaults-file", "-S"), ("PGSERVICE",)),
}
_PORT_OPTIONS = {"psql": "-p", "pgcli": "-p", "mysql": "-P", "mariadb": "-P", "mycli": "-P"}
_CONNECTION_PAIR = re.compile(r"(?<![^\s?&])(dbname|host|port|service)(?:addr)?='?([^\s&']*)")
_OTHER_DATABASE = re.compile(
    r"(?im)(?:\\(?:c|connect|u|r)|(?:^|;)[ \t]*+(?:use|connect))[ \t]++([^;\n\\]++)"
    r"|getSiblingDB\(([^()]*+)"
)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "[::1]")
_USUAL_PORTS = ("", "5432", "3306", "27017")
_MONGO_DESTROYS = re.compile(r"\.(?:drop\w*|delete\w+|remove|findOneAndDelete)\s*\(")
_MONGO_CHANGES = re.compile(
    r"\.(?:insert\w*|update\w*|replaceOne|save|create\w+|bulkWrite|rename\w+|find(?>\w*And)\w+)\s*\("
)


def sql_server(report: Report) -> None:
    arguments = report.arguments
    statements = arguments.values("-c", "--command", "-e", "--execute", "-q", "-Q", "--query")
    sql = ";".join(word.text for word in statements) or report.invocation.stdin or ""
    harm = harm_of_sql(sql)
    # A file of statements is nearly always a migration, a seed or a dump.
    is_unseen = arguments.has("-f", "--file") and harm != "destroys"
    _report_server("unseen" if is_unseen else harm, sql, report)


def sql_file(report: Report) -> None:
    """sqlite3 and duckdb, whose first operand is the database."""
    arguments = report.arguments
    database, *statements = arguments.texts or [":memory:"]
    statements += [word.text for word in arguments.values("-c", "-cmd", "-s")]
    sql = "\n".join(statements) or report.invocation.stdin or ""
    report.files(re.findall(r"(?m)^\.(?:backup|save|output|once) +'?([^\s'|]+)", sql), "write")
    if database != ":memory:" and not arguments.has("-readonly"):
        change_database_file(database, harm_of_sql(sql), report)


def change_database_file(path: str, harm: Harm, report: Report) -> None:
    if harm != "none":
        with report.marking(destroys=harm == "destroys", may_destroy=harm == "unseen"):
            report.file(path, "publish")


def mongo(report: Report) -> None:
    code = report.arguments.value("--eval") or report.invocation.stdin or ""
    report.runs = True
    if _MONGO_DESTROYS.search(code):
        _report_server("destroys", code, report)
    elif _MONGO_CHANGES.search(code):
        _report_server("changes", code, report)


def harm_of_sql(sql: str) -> Harm:
    code = _NOT_CODE.sub(" ", sql).lower()
    statements = re.split(r";|(?m:^(?=[.\\]))", re.sub(r"(?m)^[ \t]*+([.\\].*)", r"\1;", code))
    harms = set(map(_harm_of_statement, set(statements)))
    return next((harm for harm in _GRAVEST_FIRST if harm in harms), "none")


def _harm_of_statement(statement: str) -> Harm:
    words = re.findall(r"[.\\]?\w+", statement)
    verbs = set(words[:1])
    if words[:1] == ["with"] or words[:2] == ["explain", "analyze"]:
        verbs = set(words) & {"insert", "update", "delete", "merge"}
    if verbs & _DESTROYS or ("alter" in verbs and "drop" in words):
        return "destroys"
    if verbs & _RUNS_A_FILE or statement.strip() == UNKNOWN:
        return "unseen"
    return "changes" if verbs & _CHANGES or _changes_in_passing(words) else "none"


def _changes_in_passing(words: list[str]) -> bool:
    if words[:1] == ["select"]:
        return "into" in words or not _CHANGING_FUNCTIONS.isdisjoint(words)
    return words[:1] in (["copy"], ["\\copy"]) and "from" in words and "to" not in words


def _report_server(harm: Harm, code: str, report: Report) -> None:
    """The code may go on to other databases. More than a plain name may mean another server."""
    if harm == "none":
        return
    first = _connection(report)
    others = ("".join(found).strip("'\"` \r") for found in _OTHER_DATABASE.findall(code))
    later = ((n, first[1]) if re.fullmatch(r"\w[\w-]*", n) else (UNKNOWN, UNKNOWN) for n in others)
    for name, server in dict.fromkeys([first, *later]):
        database = Database(report.invocation.program, as_name(name), as_name(server))
        exact = UNKNOWN not in name + server
        with report.marking(may_destroy=harm == "unseen"):
            report.thing(database, "publish", exact, harm == "destroys", subjects=[name])


def _connection(report: Report) -> tuple[str, str]:
    """The database's name and its server, from options, a connection string or variables."""
    arguments, env = report.arguments, report.invocation.env
    given = arguments.value("-d", "--dbname", "-D", "--database", "--url")
    settings = _settings_in(given or "".join(arguments.texts[:1]))
    port_option = _PORT_OPTIONS.get(report.invocation.program, "--port")
    for key, (options, variables) in _CONNECTION_SETTINGS.items():
        typed = arguments.value(*options, *([port_option] if key == "port" else []))
        values = (typed, *map(env.get, variables))
        settings.setdefault(key, next(filter(None, values), ""))
    return settings["dbname"], _server(settings["host"] or settings["service"], settings["port"])


def _settings_in(text: str) -> dict[str, str]:
    """A name, a URL or `key=value` pairs. A password among them is left behind."""
    if text == UNKNOWN:
        return {"dbname": UNKNOWN, "host": UNKNOWN}
    address = text.partition("?")[0]
    settings = dict(_CONNECTION_PAIR.findall(text))
    if "=" not in address:
        server, _, settings["dbname"] = (
            address.rpartition("://")[2].rpartition("@")[2].rpartition("/")
        )
        if "://" in address and not server:
            server, settings["dbname"] = settings["dbname"], ""
        settings.setdefault("host", server)
    return {key: value for key, value in settings.items() if value}


def _server(host: str, port: str) -> str:
    """Empty for this machine's usual one. Another port may be a tunnel to anywhere."""
    if named := re.fullmatch(r"(.*):(\d+)", host) if host != "::1" else None:
        host, port = named.groups()
    host = "" if host.lower() in _THIS_MACHINE or host.startswith("/") else host.lower()
    return host if port in _USUAL_PORTS else f"{host or 'localhost'}:{port}"
