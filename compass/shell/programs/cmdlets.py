"""PowerShell's cmdlets. The file cmdlets name paths, and the others are judged by their verb."""

import posixpath
import re
from dataclasses import replace

from compass.model.effect import TargetAction
from compass.model.things import ToolCall
from compass.shell.arguments import Arguments
from compass.shell.changes import Report
from compass.shell.model import UNKNOWN, Word
from compass.shell.programs import files

_READING = (
    "get|test|select|where|sort|measure|format|write|out|convert|convertto|convertfrom|compare"
    "|foreach|group|resolve|split|join|find|search|show|read|wait"
)
_DESTROYING = "remove|clear|reset|uninstall|unregister"
_CHANGING = (
    "set|add|new|copy|move|rename|tee|invoke|start|stop|restart|install|update|register|enable"
    "|disable|export|import|expand|compress|publish|send|save|mount|dismount"
)
_CMDLET = re.compile(rf"(?:{_READING}|{_DESTROYING}|{_CHANGING})-[a-z]+", re.IGNORECASE)
_HARMLESS = ("start-sleep", "clear-host", "import-module", "import-csv", "set-strictmode")
_FILE_CMDLETS: dict[str, TargetAction] = {
    "remove-item": "delete",
    "clear-content": "write",
    "set-content": "write",
    "out-file": "write",
    "tee-object": "write",
    "export-csv": "write",
    "add-content": "edit",
    "new-item": "edit",
}
_VALUED = (
    *("path", "literalpath", "filepath", "destination", "newname", "name", "value", "itemtype"),
    *("include", "exclude", "encoding", "erroraction", "ea", "inputobject", "filter", "piped"),
)
_SWITCHES = ("force", "recurse", "append", "whatif", "confirm", "verbose", "nonewline")


def is_cmdlet(program: str) -> bool:
    return (program[:1].isupper() and bool(_CMDLET.fullmatch(program))) or program in _FILE_CMDLETS


def cmdlet(report: Report) -> None:
    name = report.invocation.program.lower()
    arguments = _parameters(report.invocation.words[1:])
    named = arguments.values("path", "literalpath", "filepath")
    report.text += arguments.values("value", "inputobject", "piped")
    if arguments.has("whatif") or name in _HARMLESS:
        return
    if name in ("copy-item", "move-item", "rename-item"):
        _transfer(name, [*named, *arguments.operands], arguments, report)
    elif name in _FILE_CMDLETS:
        _change_files(name, named, arguments, report)
    elif re.match(rf"(?:{_DESTROYING}|format(?=-volume))-", name):
        subjects = [word.text for word in arguments.operands[:2] if not word.may_be_text]
        report.named("delete", report.invocation.program, *subjects, subjects=subjects)
    elif not re.match(rf"(?:{_READING})-", name):
        report.thing(ToolCall("PowerShell"), "opaque")
    elif name.startswith("write-"):
        report.text += arguments.operands


def _change_files(name: str, named: list[Word], arguments: Arguments, report: Report) -> None:
    action = "edit" if arguments.has("append") else _FILE_CMDLETS[name]
    if name == "new-item" and arguments.has("value"):
        action = "write"
    taken = None if action == "delete" else 0 if named else 1
    paths = [word.text for word in (*named, *arguments.operands[:taken])]
    report.text += [] if taken is None else arguments.operands[taken:]
    if child := arguments.value("name"):
        paths = [posixpath.join(path, child) for path in paths or ["."]]
    if not paths or paths == [UNKNOWN]:
        paths = [arguments.value("piped") or UNKNOWN]
    is_filtered = arguments.has("include", "exclude", "filter")
    for path in paths:
        (report.within if is_filtered else report.file)(path, action)


def _transfer(name: str, paths: list[Word], arguments: Arguments, report: Report) -> None:
    paths += arguments.values("destination", "newname")
    if len(paths) < 2:
        paths.insert(0, Word(arguments.value("piped") or UNKNOWN))
    if name == "rename-item":
        paths[-1] = Word(posixpath.join(posixpath.dirname(paths[0].text), paths[-1].text))
    act = files.copy if name == "copy-item" else files.move
    act(replace(report, arguments=Arguments(operands=paths)))


def _parameters(words: tuple[Word, ...]) -> Arguments:
    """A parameter goes by any start of its name, in any letter case."""
    arguments, remaining = Arguments(), iter(words)
    for word in remaining:
        typed, colon, value = word.text[1:].partition(":")
        if not word.text.startswith("-") or not typed:
            arguments.operands.append(word)
            continue
        name = next((n for n in (*_SWITCHES, *_VALUED) if n.startswith(typed.lower())), typed)
        values = arguments.options.setdefault(name, [])
        if colon:
            values.append(word.with_text(value))
        elif name in _VALUED and (following := next(remaining, None)):
            values.append(following)
    return arguments
