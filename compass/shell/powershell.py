"""PowerShell's commands, spelled as the shell code that the rest of this package reads.

Only the commands and their words carry over. Every block counts as run, and a variable is unknown.

The file cmdlets name paths, and the others are judged by their verb.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from compass.model.effect import TargetAction, ToolCall
from compass.shell.changes import Report
from compass.shell.model import UNKNOWN, VAGUE, Arguments, Unparsable, Word, check_code_length
from compass.shell.programs import files

UNREAD = "Invoke-Expression"  # stands for a .NET call, whose effect the words don't show

_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r,]+|`\r?\n|<\#.*?\#>|\#[^\n]*|[\d*]>&\d)
    |(?P<text>@'\r?\n.*?\n'@|@"\r?\n.*?\n"@)
    |(?P<end>&&|\|\||[;\n|&{}]|[$@]?\(|@\{|\))
    |(?P<redirect>[\d*]?>>?)
    |(?P<word>(?>'(?>[^']|'')*+'|"(?>[^"`]|`.|"")*+"|\$\{[^}]*+\}|`.|[^\s,;|&{}()<>'"`])++)""",
    re.VERBOSE | re.DOTALL,
)
_PIECE = re.compile(r"""'((?>[^']|'')*+)'|"((?>[^"`]|`.|"")*+)"?|([^'"]+)""", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\{[^}]*\}?|[\w:]+|\([^)]*\)?)")
_ROOTS = re.compile(r"(~|\$home|\$env:(?:home|userprofile))(?=/|$)|\$env:te?mp(?=/|$)", re.I)
_KEYWORDS = re.compile(
    r"if|else|elseif|foreach|for|while|do|switch|try|catch|finally|function|param|in|[-!\d\[].*",
    re.I,
)
_ALIASES = {
    alias: cmdlet
    for cmdlet, aliases in {
        "Remove-Item": "rm del erase rd ri rmdir",
        "Copy-Item": "cp copy cpi",
        "Move-Item": "mv move mi",
        "Rename-Item": "ren rni",
        "New-Item": "ni md mkdir",
        "Add-Content": "ac",
        "Clear-Content": "clc",
        "Tee-Object": "tee",
        "Get-ChildItem": "ls dir gci gi get-item",
        "Get-Content": "cat gc type",
        "Where-Object": "where ? % select sort measure sls ft fl",
        "Invoke-WebRequest": "iwr irm",
        UNREAD: "iex",
        "cd": "sl chdir set-location",
        "pushd": "push-location",
        "popd": "pop-location",
    }.items()
    for alias in aliases.split()
}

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
_WRITING_METHOD = re.compile(r"::|\.(?:Delete|Move|Copy|Write|Save|Kill|Create)")
UNKNOWN_CMDLET = ToolCall("PowerShell")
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


def as_shell(code: str) -> str:
    lines = []
    listed: list[str] = []  # the folder whose files this pipeline carries
    for words, redirects, end in _commands(code):
        if words:
            words[0] = _ALIASES.get(words[0].lower(), words[0])
            if words[0].lower() == "get-childitem":
                listed = [next((word for word in words[1:] if word[:1] != "-"), ".")]
            elif re.search("-(?:item|content)$", words[0], re.IGNORECASE):
                words += [f"-Piped:{folder}{VAGUE}" for folder in listed]
        lines.append(" ".join([*map(_quoted, words), *redirects]))
        if end in (";", "\n", "&&", "||"):
            listed = []
    return "\n".join(filter(None, lines))


@dataclass(slots=True)
class _Command:
    words: list[str] = field(default_factory=list)
    redirects: list[str] = field(default_factory=list)
    operator: str = ""  # of the redirection whose file comes next

    def add(self, kind: str, token: str, is_called: bool) -> None:
        if kind == "redirect":
            self.operator = token.lstrip("*")
            return
        is_text = kind == "text" or (self._is_value(token) and not is_called)
        text = UNKNOWN if is_text else _unquoted(token)
        if not self.operator:
            self.words.append(text)
        elif token.lower() != "$null":
            self.redirects.append(f"{self.operator} {_quoted(text)}")
        self.operator = ""

    def _is_value(self, token: str) -> bool:
        """A string that stands alone, or is assigned."""
        has_no_program = not self.words or self.words[1:] == ["="]
        return token[0] in "'\"" and has_no_program and not self.operator

    def is_unread_with(self, token: str, is_called: bool) -> bool:
        """A method that may write, or a command that is computed."""
        if token.endswith("("):
            return bool(_WRITING_METHOD.search("".join(self.words[-1:])))
        return ('"' in token and "$(" in token) or (is_called and token.startswith("$"))


def _commands(code: str) -> Iterator[tuple[list[str], list[str], str]]:
    """Each command's words and redirections, and the sign that ends it."""
    command, before = _Command(), ""
    outer: list[_Command] = []
    for kind, token in _tokens(code):
        if command.is_unread_with(token, is_called=before == "&"):
            yield [UNREAD], [], ""
        if kind != "end":
            command.add(kind, token, is_called=before == "&")
        elif token.endswith("("):
            command.add("text", token, is_called=False)
            outer.append(command)
            command = _Command()
        else:
            yield _command_in(command.words), command.redirects, token
            command = outer.pop() if token == ")" and outer else _Command()
        before = token
    if outer:
        raise Unparsable


def _tokens(code: str) -> Iterator[tuple[str, str]]:
    check_code_length(len(code))
    at = 0
    while at < len(code):
        if not (found := _TOKEN.match(code, at)):
            raise Unparsable
        at = found.end()
        if found.lastgroup != "skip":
            yield str(found.lastgroup), found[0]
    yield "end", "\n"


def _command_in(words: list[str]) -> list[str]:
    """Without an assignment or a keyword before it. Nothing, for an expression."""
    if "=" in words[1:2]:
        words = words[2:]
    elif words and words[0].startswith(f"{UNKNOWN}="):
        words = [words[0][2:], *words[1:]]
    is_expression = not words or UNKNOWN in words[0] or " " in words[0]
    return [] if is_expression or _KEYWORDS.fullmatch(words[0]) else words


def _unquoted(token: str) -> str:
    token = token.replace("\\", "/")
    pieces: list[str] = []
    for literal, expanding, bare in _PIECE.findall(token):
        text = re.sub("`(.)", r"\1", expanding or bare)
        if not pieces and (root := _ROOTS.match(text)):
            text = ("~" if root[1] else "/tmp") + text[root.end() :]
        pieces.append(literal.replace("''", "'") or _VARIABLE.sub(UNKNOWN, text))
    return "".join(pieces)


def _quoted(word: str) -> str:
    home = re.match(rf"(-Piped:)?~(?=[/{VAGUE}]|$)", word)
    if home is None:
        return shlex.quote(word)
    return f'{home[1] or ""}"$HOME"{shlex.quote(word[home.end() :])}'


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
        report.thing(UNKNOWN_CMDLET, "opaque")
    elif name.startswith("write-"):
        report.text += arguments.operands


def _change_files(name: str, named: list[Word], arguments: Arguments, report: Report) -> None:
    action = "edit" if arguments.has("append") else _FILE_CMDLETS[name]
    if name == "new-item" and arguments.has("value"):
        action = "write"
    operands = arguments.operands
    if action != "delete":  # all but its path is the text to write
        operands = [] if named else operands[:1]
        report.text += arguments.operands[len(operands) :]
    is_filtered = arguments.has("include", "exclude", "filter")
    for path in _paths([word.text for word in (*named, *operands)], arguments):
        (report.within if is_filtered else report.file)(path, action)


def _paths(given: list[str], arguments: Arguments) -> list[str]:
    if child := arguments.value("name"):
        return [posixpath.join(path, child) for path in given or ["."]]
    return [arguments.value("piped") or UNKNOWN] if given in ([], [UNKNOWN]) else given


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
