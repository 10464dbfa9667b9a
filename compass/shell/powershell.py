"""PowerShell's commands, spelled as the shell code that the rest of this package reads.

Only the commands and their words carry over. Every block counts as run, and a variable is unknown.
"""

import re
import shlex
from collections.abc import Iterator

from compass.shell.limits import Unparsable, check_code_length
from compass.shell.model import UNKNOWN, VAGUE

UNREAD = "Invoke-Expression"  # stands for a .NET call, whose effect the words don't show

_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r,]+|`\r?\n|<\#.*?\#>|\#[^\n]*|[\d*]>&\d)
    |(?P<text>@'\r?\n.*?\n'@|@"\r?\n.*?\n"@)
    |(?P<end>&&|\|\||[;\n|&{}]|[$@]?\(|@\{|\))
    |(?P<redirect>[\d*]?>>?)
    |(?P<word>(?:'(?:[^']|'')*+'|"(?:[^"`]|`.|"")*+"|\$\{[^}]*+\}|`.|[^\s,;|&{}()<>'"`])++)""",
    re.VERBOSE | re.DOTALL,
)
_PIECE = re.compile(r"""'((?:[^']|'')*+)'|"((?:[^"`]|`.|"")*+)"?|([^'"]+)""", re.DOTALL)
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


def _commands(code: str) -> Iterator[tuple[list[str], list[str], str]]:
    """Each command's words and redirections, and the sign that ends it."""
    words: list[str] = []
    redirects: list[str] = []
    outer: list[tuple[list[str], list[str]]] = []
    operator, before = "", ""
    for kind, token in _tokens(code):
        if kind == "redirect":
            operator = token.lstrip("*")
        elif kind != "end":
            is_called = before == "&"
            if ('"' in token and "$(" in token) or (is_called and token.startswith("$")):
                yield [UNREAD], [], ""
            is_value = token[0] in "'\"" and words[1:] in ([], ["="]) and len(words) != 1
            is_text = kind == "text" or (is_value and not operator and not is_called)
            text = UNKNOWN if is_text else _unquoted(token)
            if operator and token.lower() != "$null":
                redirects.append(f"{operator} {_quoted(text)}")
            elif not operator:
                words.append(text)
            operator = ""
        elif token.endswith("("):
            if words and re.search(r"::|\.(?:Delete|Move|Copy|Write|Save|Kill|Create)", words[-1]):
                yield [UNREAD], [], ""
            outer.append(([*words, UNKNOWN], redirects))
            words, redirects = [], []
        else:
            yield _command_in(words), redirects, token
            words, redirects = outer.pop() if token == ")" and outer else ([], [])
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
