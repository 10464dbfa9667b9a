"""sed and awk, whose scripts can write files and run commands."""

import re

from compass.shell.changes import Report
from compass.shell.model import UNKNOWN, Word
from compass.shell.programs.scripts import QUOTED, SLASHED

_SED_ADDRESS = r"(?:/(?:[^/\\\n]|\\.)*+/[IM]*|[\d$,~+!\s{};])*+"
_SED_COMMAND = re.compile(
    _SED_ADDRESS
    + r"""(?:
        [sy](?P<d>[^\\\n]) (?:(?:\\.|(?!(?P=d))[^\\])*+(?P=d)){2} [\dgpiImMe]*
      | [aic\#](?:[^\\\n]|\\.)*+
      | [wW][ \t]*(?P<written>[^\n]+)
      | [^;\n}]+
    )""",
    re.VERBOSE | re.DOTALL,
)
_AWK_TOKEN = re.compile(rf"""{QUOTED}|{SLASHED}|#[^\n]*|>>|>=|\|\||\w+|[^ \t]""")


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
        report.files((word.text for word in operands), "edit")
    script = "\n".join(word.text for word in scripts)
    at = 0
    while "w" in script.lower() and (command := _SED_COMMAND.match(script, at)):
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
    variables = dict(word.text.partition("=")[::2] for word in arguments.values("-v"))
    for program in programs:
        if re.search(r"[>|]|system", program.text):
            _read_awk(_AWK_TOKEN.findall(program.text), variables, report)


def _read_awk(tokens: list[str], variables: dict[str, str], report: Report) -> None:
    """`>` redirects only in a print statement, outside parentheses. Elsewhere it compares."""
    printing, depth = False, 0
    for index, token in enumerate(tokens):
        if token in ("print", "printf"):
            printing, depth = True, 0
        elif token in (";", "}", "\n"):
            printing = False
        elif token in "()":
            depth += 1 if token == "(" else -1
        elif token in (">", ">>") and printing and depth == 0:
            path = _awk_text(tokens[index + 1 : index + 30], variables)
            report.file(path, "write" if token == ">" else "edit")
        elif token == "system" or (token == "|" and printing and depth == 0):
            report.runs = True
            report.scripts.append(_awk_text(tokens[index + 1 : index + 30], variables))


def _awk_text(tokens: list[str], variables: dict[str, str]) -> str:
    """The string that these tokens join into, up to the statement's end."""
    text = ""
    for token in tokens:
        if token in (";", "}", "\n"):
            break
        if token not in "()":
            text += token[1:-1] if token[0] == '"' else variables.get(token, UNKNOWN)
    return re.sub(f"{UNKNOWN}+", UNKNOWN, text)
