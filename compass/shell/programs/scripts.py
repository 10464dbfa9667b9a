"""File writes in sed, awk, JavaScript, Perl, Ruby and PHP given on the line or on standard input.

The code is split into strings, names and signs, so that words inside a string count for nothing.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from compass.model.effect import TargetAction
from compass.shell.changes import Report
from compass.shell.model import MAX_SCRIPT_TOKENS, UNKNOWN, OverLimit, Word
from compass.shell.table import tool_named

Actions = tuple[TargetAction | None, ...]  # what a function does to each of its leading arguments

QUOTED = r'(?<!\\)"(?>[^"\\]|\\.)*+"'
_BEFORE_VALUE = r"(?<![\w)\]] )(?<![\w)\]\\])|\b(?:if|unless|while|and|or|not|split|grep|return) "
SLASHED = rf"(?:{_BEFORE_VALUE})/(?>[^/\\\n]|\\.)++/"  # a regular expression, not a division
_STRING = rf"{QUOTED}|(?<!\\)(?:'(?>[^'\\]|\\.)*+'|`(?>[^`\\]|\\.)*+`)"
_NAME = r"[$@]?\w+(?>(?:\.|::)\w+)*+"
_PERL_PATTERN = r"\b(?:s|tr|y)([/|#!,])(?:(?>\\.|(?!\1)[^\\])*+\1){2}"
_MAX_ARGUMENT_TOKENS = 60

_SED_ADDRESS = r"(?>/(?>[^/\\\n]|\\.)*+/[IM]*|[\d$,~+!\s{};])*+"
_SED_COMMAND = re.compile(
    _SED_ADDRESS
    + r"""(?:
        [sy](?P<d>[^\\\n]) (?:(?>\\.|(?!(?P=d))[^\\])*+(?P=d)){2} [\dgpiImMe]*
      | [aic\#](?>[^\\\n]|\\.)*+
      | [wW][ \t]*(?P<written>[^\n]+)
      | [^;\n}]+
    )""",
    re.VERBOSE | re.DOTALL,
)
_AWK_TOKEN = re.compile(rf"""{QUOTED}|{SLASHED}|#[^\n]*|>>|>=|\|\||\w+|[^ \t]""")

_FIXES = ("--fix", "--write", "-u", "--updateSnapshot")


@dataclass(frozen=True, slots=True)
class _Language:
    code_options: tuple[str, ...]
    tokens: re.Pattern[str]
    functions: Mapping[str, Actions]
    openers: tuple[str, ...]
    shells: tuple[str, ...]


def _tokens(comment: str, pattern: str = SLASHED) -> re.Pattern[str]:
    return re.compile(f"{_STRING}|{comment}[^\\n]*|{pattern}|{_NAME}|[^ \\t]", re.DOTALL)


def _functions(*groups: tuple[str, Actions]) -> dict[str, Actions]:
    return {name: actions for names, actions in groups for name in names.split()}


_JAVASCRIPT = _Language(
    ("-e", "--eval", "-p", "--print", "-pe"),
    _tokens("//"),
    _functions(
        ("writeFile writeTextFile createWriteStream outputFile writeJson Bun.write", ("write",)),
        ("truncate", ("write",)),
        ("appendFile mkdir chmod ensureDir", ("edit",)),
        ("rm rmdir unlink Deno.remove fs.remove rimraf emptyDir", ("delete",)),
        ("rename", ("move", "write")),
        ("copyFile cp symlink", (None, "write")),
    ),
    openers=("open",),
    shells=("exec", "spawn", "execFile"),
)
_PERL = _Language(
    ("-e", "-E"),
    _tokens(r"(?<!\$)#", f"{_PERL_PATTERN}|{SLASHED}"),
    _functions(
        ("unlink rmdir rmtree remove_tree", ("delete",)),
        ("mkdir make_path mkpath", ("edit",)),
        ("write_file truncate", ("write",)),
        ("rename move", ("move", "write")),
        ("copy symlink", (None, "write")),
    ),
    openers=("open",),
    shells=("system", "exec"),
)
_RUBY = _Language(
    ("-e",),
    _tokens("#"),
    _functions(
        ("File.write File.binwrite IO.write File.truncate", ("write",)),
        ("File.delete File.unlink Dir.rmdir Dir.delete rm rm_f rm_r rm_rf", ("delete",)),
        ("Dir.mkdir mkdir_p FileUtils.mkdir FileUtils.touch", ("edit",)),
        ("File.rename FileUtils.mv", ("move", "write")),
        ("FileUtils.cp cp_r ln_s", (None, "write")),
    ),
    openers=("File.open", "File.new", "CSV.open", "open"),
    shells=("system", "exec"),
)
_PHP = _Language(
    ("-r",),
    _tokens("(?://|#)"),
    _functions(
        ("file_put_contents", ("write",)),
        ("unlink rmdir", ("delete",)),
        ("mkdir touch chmod", ("edit",)),
        ("rename", ("move", "write")),
        ("copy", (None, "write")),
    ),
    openers=("fopen",),
    shells=("system", "exec", "shell_exec", "passthru"),
)
_LANGUAGES = {"perl": _PERL, "ruby": _RUBY, "php": _PHP}


def script(report: Report) -> None:
    language = _LANGUAGES.get(report.operation, _JAVASCRIPT)
    report.runs = True
    code = _code_given(language, report)
    if language is _JAVASCRIPT and "child_process" not in code:
        language = replace(language, shells=())  # then `exec` is a regular expression's
    tokens = [found[0] for found in islice(language.tokens.finditer(code), MAX_SCRIPT_TOKENS + 1)]
    if len(tokens) > MAX_SCRIPT_TOKENS:
        raise OverLimit(f"has a script of more than {MAX_SCRIPT_TOKENS:,} names, strings and signs")
    _read(tokens, language, report)


def _code_given(language: _Language, report: Report) -> str:
    """On the line or on standard input. The files that `-i` edits are reported on the way."""
    arguments = report.arguments
    sources, operands = arguments.values(*language.code_options), arguments.operands
    if report.operation == "deno" and arguments.texts[:1] == ["eval"]:
        sources, operands = operands[1:2], operands[2:]
    report.text += sources
    if language in (_PERL, _RUBY) and arguments.has("-i"):
        report.operation += " -i"
        report.files(_texts(operands if sources else operands[1:]), "edit")
    elif sources:
        report.text += operands
    if not sources and arguments.texts[:1] in ([], ["-"]):
        return report.invocation.stdin or ""
    return "\n".join(_texts(sources))


def _texts(words: Sequence[Word]) -> list[str]:
    return [word.text for word in words]


def _read(tokens: list[str], language: _Language, report: Report) -> None:
    values: dict[str, str] = {}
    for index, token in enumerate(tokens[:-1]):
        following = tokens[index + 1 : index + _MAX_ARGUMENT_TOKENS]
        if token[0] == "`" and language in (_PERL, _RUBY, _PHP):
            report.scripts.append(_text([token], values))
        elif following[0] == "=" and following[1:2] not in (["="], ["~"], [">"]):
            values[token] = next(_arguments(following[1:], values), UNKNOWN)
        elif _starts_arguments(following[0], language):
            _call(token, following, values, language, report)
        elif token == "unlink" and language is _PERL:
            report.file(UNKNOWN, "delete")


def _starts_arguments(token: str, language: _Language) -> bool:
    return token == "(" or (language in (_PERL, _RUBY) and token[0] in "'\"$@g<")


def _call(
    name: str, following: list[str], values: dict[str, str], language: _Language, report: Report
) -> None:
    name = name.removesuffix("Sync")
    last = name.rpartition(".")[2]
    arguments = _arguments(following[1:] if following[0] == "(" else following, values)
    if actions := language.functions.get(name) or language.functions.get(last):
        for action, path in zip(actions, arguments, strict=False):
            if action:
                report.file(path, action)
    elif last in language.shells:
        report.scripts += islice(arguments, 1)
    elif not {name, last}.isdisjoint(language.openers):
        (_perl_open if language is _PERL else _open)(list(arguments), report)


def _open(arguments: list[str], report: Report) -> None:
    if len(arguments) > 1 and re.fullmatch(r"[wax][bt+x]*|r[bt]?\+", arguments[1]):
        report.file(arguments[0], "write" if arguments[1][0] in "wx" else "edit")


def _perl_open(arguments: list[str], report: Report) -> None:
    """`open(F, ">name")` or `open(F, ">", "name")`."""
    if arguments[1:] and (mode := re.match(r"(>>|\+<|>)(?!&)\s*", arguments[1])):
        path = arguments[2] if arguments[2:] else arguments[1][mode.end() :]
        report.file(path, "write" if mode[1] == ">" else "edit")


def _arguments(tokens: list[str], values: dict[str, str]) -> Iterator[str]:
    """The text of each expression, up to the end of the call or statement."""
    argument: list[str] = []
    depth = 0
    for token in tokens:
        depth += (token in "([{") - (token in ")]}")
        if depth < 0 or (depth == 0 and _ends_statement(token, argument)):
            break
        if token == "," and depth == 0:
            yield _text(argument, values)
            argument = []
        elif token != "\n":
            argument.append(token)
    if argument:
        yield _text(argument, values)


def _ends_statement(token: str, argument: list[str]) -> bool:
    return token in (";", "or", "do", "if", "for") or (token == "\n" and bool(argument))


def _text(tokens: list[str], values: dict[str, str]) -> str:
    """Strings and known names joined by `+` or `.`, or by `path.join`."""
    joint = ""
    if tokens[:1] in (["path.join"], ["path.resolve"], ["File.join"]):
        tokens, joint = tokens[2:-1], "/"
    parts = []
    for token in tokens:
        if len(token) > 1 and token[0] in "'\"`":
            parts.append(re.sub(r"[$#]\{[^}]*\}?|\$\w+", UNKNOWN, token[1:-1]))
        elif token not in "+.,":
            parts.append(values.get(token, UNKNOWN)[:4096])
    if "(" in tokens:
        return UNKNOWN
    return re.sub(f"{UNKNOWN}+", UNKNOWN, joint.join(parts)) or UNKNOWN


def sed(report: Report) -> None:
    arguments = report.arguments
    operands = list(arguments.operands)
    in_place = arguments.has("-i", "-I", "--in-place")
    if in_place and operands and operands[0].text in ("", ".bak", ".orig", ".tmp"):
        del operands[0]  # BSD's `sed -i '' …`
    scripts = arguments.values("-e", "--expression")
    if not scripts and not arguments.has("-f", "--file"):
        scripts, operands = operands[:1], operands[1:]
    report.text += scripts
    if in_place:
        report.operation = "sed -i"
        report.files(_texts(operands), "edit")
    _read_sed("\n".join(_texts(scripts)), report)


def _read_sed(script: str, report: Report) -> None:
    at, may_write = 0, "w" in script.lower()
    while may_write and (command := _SED_COMMAND.match(script, at)):
        if command["written"]:
            report.file(command["written"], "write")
        at = command.end()


def awk(report: Report) -> None:
    arguments = report.arguments
    operands = arguments.operands
    programs: list[Word] = arguments.values("-e", "--source")
    if arguments.has("-f"):
        report.runs = True
    elif not programs:
        programs, operands = operands[:1], operands[1:]
    report.text += [*programs, *arguments.values("-v"), *(w for w in operands if "=" in w.text)]
    if arguments.value("-i", "--include") == "inplace":
        report.files((word.text for word in operands if "=" not in word.text), "edit")
    for program in _texts(programs):
        if re.search(r"[>|]|system", program):
            _read_awk(_AWK_TOKEN.findall(program), report)


def _read_awk(tokens: list[str], report: Report) -> None:
    variables = dict(word.text.partition("=")[::2] for word in report.arguments.values("-v"))
    for index in _awk_outlets(tokens):
        text = _awk_text(tokens[index + 1 : index + 30], variables)
        if tokens[index].startswith(">"):
            report.file(text, "write" if tokens[index] == ">" else "edit")
        else:
            report.runs = True
            report.scripts.append(text)


def _awk_outlets(tokens: list[str]) -> Iterator[int]:
    """`>` redirects only in a print statement, outside parentheses. Elsewhere it compares."""
    printing, depth = False, 0
    for index, token in enumerate(tokens):
        if token in ("print", "printf"):
            printing, depth = True, 0
        elif token in (";", "}", "\n"):
            printing = False
        elif token in "()":
            depth += 1 if token == "(" else -1
        elif token == "system" or (token in (">", ">>", "|") and printing and depth == 0):
            yield index


def _awk_text(tokens: list[str], variables: dict[str, str]) -> str:
    """The string that these tokens join into, up to the statement's end."""
    text = ""
    for token in tokens:
        if token in (";", "}", "\n"):
            break
        if token not in "()":
            text += token[1:-1] if token[0] == '"' else variables.get(token, UNKNOWN)
    return re.sub(f"{UNKNOWN}+", UNKNOWN, text)


def package_script(report: Report) -> None:
    """`yarn prettier --write .` runs a package's program, and `npm run lint` a script."""
    arguments, invocation = report.arguments, report.invocation
    operands = arguments.operands[1:] if arguments.texts[:1] == ["run"] else arguments.operands
    script(report)
    report.only_checks = invocation.argv[:2] == ("bun", "test")
    if operands and _may_write(operands[0].text):
        command = _texts(invocation.words[invocation.words.index(operands[0]) :])
        report.scripts.append(shlex.join(text for text in command if text != "--"))
    elif arguments.has(*_FIXES) and not arguments.has("--check"):
        report.operation = " ".join([report.operation, *_texts(operands[:1])])
        report.picks_within(".", "edit")
    elif invocation.program == "yarn" and not arguments.operands:
        report.named("install", "yarn", "install", local=True)


def _may_write(program: str) -> bool:
    tool = tool_named(program)
    return bool(tool and tool.reader == "run" and any(rule.writes for rule in tool.rules))
