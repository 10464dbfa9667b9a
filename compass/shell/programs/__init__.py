"""Readers for the programs whose arguments are too intricate for a rule in the table."""

from collections.abc import Callable, Mapping

from compass.shell.changes import Report
from compass.shell.programs import compass, databases, files, git, network, python, ruff, scripts


def _run(report: Report) -> None:
    report.runs = True


READERS: Mapping[str, Callable[[Report], None]] = {
    "run": _run,
    "copy": files.copy,
    "move": files.move,
    "link": files.link,
    "tee": files.tee,
    "dd": files.dd,
    "find": files.find,
    "attributes": files.attributes,
    "patch": files.patch,
    "apply_patch": files.apply_patch,
    "tar": files.tar,
    "pack": files.pack,
    "unzip": files.unzip,
    "compress": files.compress,
    "sed": scripts.sed,
    "awk": scripts.awk,
    "git": git.git,
    "curl": network.curl,
    "wget": network.wget,
    "httpie": network.httpie,
    "forge": network.forge,
    "transfer": network.transfer,
    "bucket": network.bucket,
    "sql": databases.sql_server,
    "sql_file": databases.sql_file,
    "mongo": databases.mongo,
    "agent": compass.agent,
    "package_script": scripts.package_script,
    "python": python.python,
    "script": scripts.script,
    "ruff": ruff.ruff,
}
