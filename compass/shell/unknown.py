"""What can be told of a program that the table doesn't know.

The shape of its arguments tells some of it, and the user's `bash_write_patterns` the rest.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product, starmap, takewhile

import regex

from compass.model.effect import Database
from compass.shell.changes import Report, as_name
from compass.shell.model import ANY_VARIABLE, UNKNOWN, Invocation, Word, split_arguments
from compass.shell.table import Tool, tool_named

_DESTROYING = re.compile(
    r"del(?:ete)?|remove|rm|purge|prune|drop|reset|destroy|wipe|erase|truncate|flush|forget|nuke"
    r"|terminate|uninstall|unsubscribe|unregister|deregister|revoke|expunge|undefine|unpublish"
    r"|discard|deprovision|decommission|teardown"
)
# Options and file names use the milder verbs for harmless things: `--reset-cache`, `remove-bg`.
_PLAINLY_DESTROYING = re.compile(r"delete|purge|prune|destroy|wipe|erase|nuke")
_DESTROYING_NAME = re.compile(rf"{_PLAINLY_DESTROYING.pattern}|drop|reset|[a-z]{{2}}remove")
_CONFIRMING_OPTIONS = ("--execute", "--force", "--yes", "-y", "--confirm")
_DESTROYING_STATEMENT = re.compile(
    r"(?:^|;)\s*(?:drop\s+(?:table|database|schema|keyspace|view|index)|truncate\s+table"
    r"|delete\s+from)\s|^match\s*\(.{0,500}\sdelete\s",
    re.IGNORECASE,
)
# After one of these, a verb is only a word to look for or to read about.
_LOOKING = re.compile(
    r"help|man|docs?|explain|describe|show|view|get|list|ls|status|logs?|info|search|find|query"
    r"|\w*grep|tests?|spec|bench|check|lint|completions?|say|ask|echo|print"
    r"|cat|head|tail|read|wc|rg|diff"
)
_LOOKING_PROGRAM = re.compile(
    r"grep|search|tests?$|(?<![a-z])(?:tests?|spec|find|man|help)(?![a-z])"
)
_SELECTING_OPTIONS = re.compile(
    r"-[ekgtm]|--?(?:run|filter|grep|name|pattern|match|only|tags?|focus|skip|suite|label|title"
    r"|(?:in|ex)clude|ignore|query|keyword)"
)
_PROSE_OPTIONS = ("-m", "--message", "--title", "--body", "--prompt", "--text")
_SHOWING_OPTIONS = ("--help", "-h", "--dry-run", "--dryrun", "--what-if", "--preview")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_MOST_SUBCOMMANDS = 3

_RUNNING = ("run", "exec", "x", "proxy", "with")
_ONLY_PROGRAMS = ("sh", "bash", "zsh", "sudo", "xargs", "chmod", "chown", "dd", "tee", "rimraf")
_ALSO_SUBCOMMANDS = ("rm", "rmdir", "mv", "cp", "ln", "mkdir", "touch")
_TELLING_READERS = (
    *("forge", "sql", "sql_file", "mongo", "curl", "wget", "transfer", "python", "script"),
    *("sed", "find", "tar"),
)

_PATTERN_SECONDS = 0.05


def wrapped_command(invocation: Invocation) -> Invocation | None:
    """The command in `rtk git reset --hard`: a known program, called as that program is called."""
    words = invocation.words
    if _only_looks(invocation.program):
        return None
    own: list[str] = []
    for index, word in enumerate(words[1:12], start=1):
        before, text = words[index - 1].text, word.text
        if word.may_be_text or text in _SHOWING_OPTIONS:
            break
        if _is_command(words[index:], own, is_marked=before == "--"):
            return replace(invocation, words=words[index:], env={**invocation.env, **ANY_VARIABLE})
        if "-" not in (text[:1], before[:1]):
            own.append(text)
            if _LOOKING.fullmatch(text) or len(own) >= _MOST_SUBCOMMANDS:
                break
    return None


def _is_command(words: Sequence[Word], own: list[str], is_marked: bool) -> bool:
    name, rest = words[0].text.rpartition("/")[2], words[1:]
    if not rest:
        return False
    if name in _ONLY_PROGRAMS:
        return True
    tool = tool_named(name)
    if tool is None or is_marked:
        return tool is not None
    if name in _ALSO_SUBCOMMANDS:  # `tool rm -rf x` runs rm, and `tool cache rm x` doesn't
        return _leads_to_a_command(own) and _names_files(rest)
    if name == "git":  # `scanner git file://.` names a kind of source
        return not re.search("[/.]", rest[0].text)
    return tool.reader in _TELLING_READERS or _fits_a_subcommand(tool, rest)


def _names_files(words: Sequence[Word]) -> bool:
    return any(re.match(r"-[rRf]+$|.*[/.]", word.text) for word in words)


def _leads_to_a_command(own: list[str]) -> bool:
    return not own or own[-1] in _RUNNING or own[-1][:1].isdigit()


def _fits_a_subcommand(tool: Tool, words: Sequence[Word]) -> bool:
    """A rule for any arguments at all would take `mytool split a` for the `split` program."""
    arguments = split_arguments(words, tool.values, clusters=tool.clusters)
    return any(rule.is_specific and rule.match(arguments) is not None for rule in tool.rules)


def note_remote_command(report: Report) -> None:
    """On another host, all but a known read leaves the machine."""
    invocation = report.invocation
    if report.changes or not report.runs:
        return
    if invocation.argv[1:] in (("--version",), ("--help",), ("-V",)):
        return
    subcommand = list(takewhile(_SUBCOMMAND.fullmatch, invocation.argv[1:3]))
    report.operation = " ".join([as_name(invocation.program), *subcommand])
    report.named("publish", invocation.program, *subcommand)


def note_destroying_verb(report: Report) -> None:
    """As a subcommand, an option, a statement or the program's own name.

    `restic prune`, `gpg --delete-keys`, `spark-sql -e 'DROP TABLE a'`, `lvremove`.
    """
    program, texts = report.invocation.program, [word.text for word in report.invocation.words]
    if _only_looks(program) or any(text.partition("=")[0] in _SHOWING_OPTIONS for text in texts):
        return
    if _is_named_to_destroy(program):
        _report(report, [], [text for text in texts[1:] if not text.startswith("-")])
    else:
        _note_destroying_argument(texts, report)


def _note_destroying_argument(texts: list[str], report: Report) -> None:
    is_confirmed = not set(texts).isdisjoint(_CONFIRMING_OPTIONS)
    subcommand: list[str] = []
    for index, (before, text) in enumerate(pairwise(texts), start=2):
        if _is_destroying_statement(text, before):
            report.thing(Database(as_name(report.invocation.program)), "publish", destroys=True)
            return
        if _SELECTING_OPTIONS.fullmatch(before):
            continue
        verb = text if _may_be_subcommand(text, subcommand) else ""
        if _is_destroying_option(text, is_confirmed) or _is_destroying(verb):
            _report(report, [*subcommand, text], texts[index:])
            return
        if _LOOKING.fullmatch(re.split("[-_:]", verb)[0]):
            return
        if verb and not before.startswith("-"):
            subcommand.append(verb)


def _may_be_subcommand(text: str, earlier: list[str]) -> bool:
    return len(earlier) < _MOST_SUBCOMMANDS and bool(_SUBCOMMAND.fullmatch(text))


def _is_destroying_statement(text: str, option: str) -> bool:
    return option not in _PROSE_OPTIONS and bool(_DESTROYING_STATEMENT.search(text))


def _is_destroying(word: str) -> bool:
    parts = re.split("[-_:]", word)
    ends = (parts[0], parts[-1])
    return any(map(_DESTROYING.fullmatch, ends)) and not any(map(_LOOKING.fullmatch, ends))


def _is_destroying_option(word: str, is_confirmed: bool) -> bool:
    found = re.fullmatch(r"--([a-z]+)(?:-[a-z-]+)?", word)
    verbs = _DESTROYING if is_confirmed else _PLAINLY_DESTROYING
    return bool(found and found[1] != "rm" and verbs.fullmatch(found[1]) and "cache" not in word)


def _is_named_to_destroy(program: str) -> bool:
    parts = re.split("[-_]", program.partition(".")[0])
    ends = (parts[0], parts[-1])
    is_harmless = program == "reset" or "cache" in parts or any(map(_LOOKING.fullmatch, ends))
    return any(map(_DESTROYING_NAME.fullmatch, ends)) and not is_harmless


def _only_looks(program: str) -> bool:
    return bool(_LOOKING_PROGRAM.search(program))


def _report(report: Report, subcommand: list[str], rest: list[str]) -> None:
    subjects = [text for text in rest[:2] if re.fullmatch(r"[\w./@:*][\w./@:*-]{0,79}", text)]
    program = report.invocation.program
    report.operation = " ".join([program, *subcommand])
    # A program in a temp folder or the project, run on a temp folder, is being tried out.
    is_at_hand = "/" in report.invocation.words[0].text
    report.named("delete", program, *subcommand, *subjects, subjects=subjects, local=is_at_hand)


def apply_patterns(write_patterns: Sequence[str], report: Report) -> None:
    if report.changes:
        return
    # An argument that holds a space is text, which a pattern must not see.
    words = [UNKNOWN if regex.search("[ \n]", text) else text for text in report.invocation.argv]
    if {"--help", "--dry-run"} & set(words):
        return
    if any(starmap(_matches, product(write_patterns, _lines_to_match(words, report)))):
        program = report.invocation.program
        subjects = [text for text in words[1:3] if regex.fullmatch(r"[\w./:][\w./:-]*", text)]
        report.operation = " ".join([program, *subjects])
        report.named("opaque", program, *subjects)


def _lines_to_match(words: list[str], report: Report) -> list[str]:
    line = " ".join(words) + " "
    starts = [0, len(words[0]) - len(report.invocation.program)]
    if report.runs:  # such as `python manage.py flush`; the arguments of `grep` are only text
        starts += [found.end() for found in regex.finditer("[ /]", line[:500])]
    return [line[start:] for start in starts]


def _matches(pattern: str, line: str) -> bool:
    try:
        found = regex.match(pattern, line, timeout=_PATTERN_SECONDS)
    except TimeoutError:
        return False
    if not found or not found.end():
        return False
    return not regex.fullmatch(r"\w\w", line[found.end() - 1 : found.end() + 1])
