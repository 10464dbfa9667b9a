"""HTTP clients, and programs that copy files to and from other machines."""

import posixpath
import re

from compass.model.effect import Request, TargetAction, Upload
from compass.shell.changes import Report, as_name
from compass.shell.model import UNKNOWN, VAGUE
from compass.shell.programs.files import inside
from compass.shell.programs.git import clone_folder

_CHANGING_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_CURL_BODIES = (
    *("-d", "--data", "--data-raw", "--data-binary", "--data-urlencode", "--data-ascii"),
    *("--json", "-F", "--form", "--form-string"),
)
_URL = re.compile(r"(?:\w+://)?(?:[^/@]*@)?(\[[^]]*\]|[^/:?#]*)(?::[^/]*)?([^?#]*)")
_THIS_MACHINE = re.compile(r"|localhost|.*\.localhost|127\..*|0\.0\.0\.0|\[::1\]")
_QUERY_ENDPOINT = re.compile(r".*/(?:_?search|_msearch|_count|query)/?")
_REMOTE_PATH = re.compile(r"(?:[^/@]*@)?([^/:]+):")


def curl(report: Report) -> None:
    arguments = report.arguments
    folder = arguments.value("--output-dir") or ""
    urls = [*arguments.texts, *(word.text for word in arguments.values("--url"))]
    for output in arguments.values("-o", "--output"):
        report.file(posixpath.join(folder, output.text), "write")
    if arguments.has("-O", "--remote-name", "--remote-name-all"):
        report.files((posixpath.join(folder, _file_name(url)) for url in urls), "write")
    _curl_requests(urls, report)


def _curl_requests(urls: list[str], report: Report) -> None:
    arguments = report.arguments
    bodies = arguments.values(*_CURL_BODIES)
    report.text += bodies
    implied = "POST" if bodies and not arguments.has("-G", "--get") else "GET"
    implied = "PUT" if arguments.has("-T", "--upload-file") else implied
    body = " ".join(word.text for word in bodies) + (report.invocation.stdin or "")
    for url in urls:
        request(arguments.value("-X", "--request") or implied, url, body, report)


def wget(report: Report) -> None:
    arguments = report.arguments
    implied = "POST" if arguments.has("--post-data", "--post-file") else "GET"
    report.text += arguments.values("--post-data", "--body-data")
    folder = arguments.value("-P", "--directory-prefix") or ""
    output = arguments.value("-O", "--output-document")
    for url in arguments.texts or [UNKNOWN]:
        request(arguments.value("--method") or implied, url, "", report)
        if not arguments.has("--spider") and (arguments.operands or arguments.has("-i")):
            report.file(output or posixpath.join(folder, _file_name(url)), "write")


def httpie(report: Report) -> None:
    operands = list(report.arguments.operands)
    has_method = len(operands) > 1 and operands[0].text.isalpha()
    method = operands.pop(0).text if has_method else ""
    if not operands:
        return
    url, *items = operands
    report.text += items
    has_fields = any(re.match(r"[^=:]+:?=(?!=)", item.text) for item in items)
    body = " ".join(item.text for item in items)
    request(method or ("POST" if has_fields else "GET"), url.text, body, report)


def forge(report: Report) -> None:
    """gh and glab."""
    arguments, program = report.arguments, report.invocation.program
    match arguments.texts[: arguments.separator]:
        case ["api", endpoint, *_]:
            _forge_api(endpoint.partition("?")[0].strip("/"), report)
        case [("repo" | "gist") as kind, "clone", source, *folder]:
            report.operation = f"{program} {kind} clone"
            report.file(folder[0] if folder else clone_folder(source), "write")
        case [("secret" | "variable") as kind, "set", *name]:
            report.operation = f"{program} {kind} set"
            report.text += [*arguments.values("-b", "--body"), *arguments.operands[3:]]
            report.named("publish", program, kind, "set", *name[:1], subjects=name[:1])
        case _:
            report.runs = True


def _forge_api(endpoint: str, report: Report) -> None:
    """A field makes the request a POST."""
    arguments = report.arguments
    fields = arguments.values("-f", "-F", "--field", "--raw-field")
    report.text += [word for word in fields if re.match(r"\S*content\]?=", word.text)]
    implied = "POST" if fields or arguments.has("--input") else "GET"
    method = (arguments.value("-X", "--method") or implied).upper()
    body = " ".join(word.text for word in fields) + (report.invocation.stdin or "")
    if method in _CHANGING_METHODS and not _only_queries(f"/{endpoint}", body):
        program = report.invocation.program
        report.operation = f"{program} api {method}"
        report.named(
            "publish", program, "api", endpoint, destroys=method == "DELETE", subjects=[endpoint]
        )


def transfer(report: Report) -> None:
    """scp and rsync."""
    arguments, program = report.arguments, report.invocation.program
    if len(arguments.operands) < 2:
        return
    *sources, destination = arguments.texts
    prunes = any(name.startswith("--del") for name in arguments.options)
    report.operation += " --delete" if prunes else ""
    if remote := _REMOTE_PATH.match(destination):
        server = remote[1]
        upload = Upload(program, as_name(server))
        report.thing(upload, "publish", UNKNOWN not in server, prunes, subjects=[server])
    elif prunes:
        report.within(destination, "delete")
    else:
        for source in sources:
            _download(source, destination, len(sources) > 1, report)
    if arguments.has("--remove-source-files"):
        report.files((path for path in sources if not _REMOTE_PATH.match(path)), "move")


def bucket(report: Report) -> None:
    """`aws s3 cp`, `gsutil cp`, `rclone sync`, `docker cp` and the like go either way."""
    operands, program = report.arguments.texts, report.invocation.program
    verbs = ("cp", "mv", "sync", "rsync", "copy", "copyto", "move", "moveto")
    verb = next((text for text in operands[:3] if text in verbs), None)
    if verb is None or len(operands) - operands.index(verb) < 3:
        report.runs = True
        return
    subcommand = operands[: operands.index(verb) + 1]
    source, destination = operands[len(subcommand)], operands[-1]
    prunes = report.arguments.has("--delete", "-d") or (program, verb) == ("rclone", "sync")
    report.operation = " ".join([program, *subcommand])
    if _REMOTE_PATH.match(destination):
        is_local = program in ("docker", "docker-compose", "podman")
        action: TargetAction = "install" if is_local else "publish"
        report.named(
            action, program, *subcommand, destination, destroys=prunes, subjects=[destination]
        )
    elif prunes:
        report.within(destination, "delete")
    else:
        _download(source, destination, "sync" in verb, report)
    if verb.startswith("m"):
        _move_away(source, [program, *subcommand], report)


def _move_away(source: str, command: list[str], report: Report) -> None:
    if _REMOTE_PATH.match(source):
        report.named("publish", *command, source, subjects=[source])
    else:
        report.file(source, "move")


def _download(source: str, destination: str, is_folder: bool, report: Report) -> None:
    if source.endswith("/"):
        report.within(destination, "write")
    elif is_folder or report.is_folder(destination):
        report.file(inside(destination, source.rpartition(":")[2]), "write")
    else:
        report.file(destination, "write")


def request(method: str, url: str, body: str, report: Report) -> None:
    host, path = _host_and_path(url)
    method = method.upper()
    if method not in _CHANGING_METHODS or _only_queries(path, body):
        return
    if _THIS_MACHINE.fullmatch(host) and not report.invocation.place.remote:
        report.runs = True  # trying out a development server
    else:
        report.operation = f"{report.invocation.program} {method}"
        sent = Request(method.lower(), as_name(host))
        report.thing(sent, "publish", UNKNOWN not in host, method == "DELETE", subjects=[host])


def _only_queries(path: str, body: str) -> bool:
    """Some endpoints take a POST merely to answer a question."""
    if path.endswith("/graphql"):
        return not re.search(r"\bmutation\b", body)
    return bool(_QUERY_ENDPOINT.fullmatch(path))


def _host_and_path(url: str) -> tuple[str, str]:
    found = _URL.match(url)
    return (found[1], found[2]) if found else ("", "")


def _file_name(url: str) -> str:
    return posixpath.basename(_host_and_path(url)[1]) or f".{VAGUE}"
