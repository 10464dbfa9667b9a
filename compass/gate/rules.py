"""The rules that a user adds about a path or a command: reading them, and matching calls."""

import os
import posixpath
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice, pairwise

from compass.base import globs
from compass.base.errors import CompassError
from compass.effects.paths import as_on_disk, covers, folder_and_parents, ignores_case
from compass.effects.places import is_cache
from compass.gate.nevers import MOST_FILES, is_same_word, located, reaches
from compass.model.effect import Target
from compass.model.remembered import ActKind
from compass.model.workspace import Workspace, is_within
from compass.shell import simple_commands
from compass.shell.model import UNKNOWN, Arguments, Word, split_arguments
from compass.shell.table import tool_named
from compass.shell.wrappers import PYTHON, SHELLS

_OTHER_NAMES = {
    "k": ("kubectl",),
    "docker-compose": ("docker", "compose"),
    "podman-compose": ("podman", "compose"),
    "gmake": ("make",),
    "tofu": ("terraform",),
    "flyctl": ("fly",),
}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RUNS_A_FILE = (*SHELLS, "source", ".", "node", "tsx", "ruby", "perl", "php")


def path_rule(typed: str, workspace: Workspace) -> ActKind:
    """The glob is from the project's top. A name without a slash matches in every folder."""
    glob = typed.strip()
    if is_within(glob, workspace.project):
        glob = "./" + (workspace.shorten(glob) or ".")
    try:
        patterns = _patterns(glob)
    except ValueError as error:
        raise CompassError(f"Compass can't use that path: {error}.") from None
    if not glob or "\n" in glob:
        raise CompassError("Give one path or glob, such as 'migrations/**' or '*.lock'.")
    if any(".." in pattern.split("/") for pattern in patterns):
        raise CompassError(f"{glob!r} goes through `..`. Start it from the project, `~` or `/`.")
    for opening, closing in ("[]", "{}"):
        if glob.rfind(opening) > glob.rfind(closing):
            raise CompassError(f"{glob!r} is no glob: its {opening} is never closed.")
    if meant := _meant(glob, workspace):
        raise CompassError(f"{glob!r} matches nothing here. Did you mean {meant!r}?")
    return ActKind(("path", glob), f"change {glob}")


def _meant(glob: str, workspace: Workspace) -> str:
    """The project's path, where a slip in this one would leave the rule without effect."""
    start = globs.fixed_part(glob)
    if os.path.lexists(os.path.join(workspace.project, start)):
        return ""
    found = workspace.project
    for name in filter(None, start.replace("\\", "/").split("/")):
        entries = os.listdir(found) if os.path.isdir(found) else []
        alike = [each for each in entries if each.casefold() == name.casefold()]
        if not alike and name != ".":
            return ""
        found = os.path.join(found, *alike[:1])
    return workspace.shorten(os.path.normpath(found)) + glob.removeprefix(start)


def command_rule(typed: str) -> ActKind:
    commands = simple_commands(typed.strip())
    if not commands:
        raise CompassError(f"Compass can't read {typed!r} as a command, such as 'git push'.")
    if len(commands) > 1:
        raise CompassError(f"{typed!r} is {len(commands)} commands. Add a rule for each.")
    if "$" in typed or globs.is_pattern(commands[0][0]):
        raise CompassError(f"Spell out the command: {typed!r} could be any.")
    outermost = simple_commands(typed.strip(), wrappers=True)[0]
    return ActKind(("command", *outermost), f"run {shlex.join(outermost)}")


def changes_path(target: Target, glob: str, workspace: Workspace) -> bool:
    if not target.is_path or target.action == "record":
        return False
    target = replace(target, name=as_on_disk(target.name, workspace))
    return any(_meets(target, pattern, workspace) for pattern in _patterns(glob))


def starts_so(argv: Sequence[str], rule: Sequence[str]) -> bool:
    """A rule about a file or a module holds whichever interpreter runs it."""
    inner = _run_by_interpreter(rule)
    is_named = inner and ("." in inner[0] or rule[1] == "-m")
    wanted = [_Command.of(each) for each in ([rule, inner] if is_named else [rule])]
    commands = map(_Command.of, _spellings(argv))
    return any(_fits(each, command) for command in commands for each in wanted)


def as_commands(target: Target) -> Iterator[tuple[str, ...]]:
    """What a target comes to, where that needn't be how it was typed."""
    if push := target.push:
        options = ("--force",) * push.forced + ("--delete",) * push.deletes
        refs = (UNKNOWN,) if push.branches is None else (*push.branches, *push.tags)
        yield from (("git", "push", *options, push.remote or UNKNOWN, ref) for ref in refs)
    elif target.command:
        yield target.command


def _patterns(glob: str) -> list[str]:
    """A folder stands for all that is in it."""
    patterns = globs.Globs([glob], any_depth=glob not in ("~", ".")).patterns
    return [posixpath.normpath(each).removesuffix("/**") for each in patterns]


def _meets(target: Target, pattern: str, workspace: Workspace) -> bool:
    if not globs.is_pattern(pattern):
        return reaches(target, located(pattern, target, workspace), workspace)
    start = located(globs.fixed_part(pattern), target, workspace)
    rest = globs.Globs([pattern.removeprefix(globs.fixed_part(pattern)).lstrip("/")])
    any_case = workspace.on_disk and ignores_case(workspace.project)

    def is_named(path: str) -> bool:
        steps = (step for step in folder_and_parents(path) if is_within(step, start))
        names = (step[len(start) :].lstrip("/") for step in steps if step != start)
        return any(rest.match(name, any_case=any_case) for name in names)

    if is_named(target.name):
        return True
    return not target.tool_picks and _takes_in(target, start, is_named, workspace)


def _takes_in(
    target: Target, start: str, is_named: Callable[[str], bool], workspace: Workspace
) -> bool:
    """Whether a change to a folder or a pattern could reach a named file under `start`."""
    folder = globs.fixed_part(target.name)
    if not (is_within(folder, start) or is_within(start, folder)):
        return False
    if target.action == "write" and not target.exact and folder == target.name:
        return True  # it may make a file of any name there
    found = _entries_reached(target, max(folder, start, key=len), workspace)
    named = filter(is_named, found)
    return len(found) == MOST_FILES or any(reaches(target, path, workspace) for path in named)


def _entries_reached(target: Target, folder: str, workspace: Workspace) -> list[str]:
    """What a folder or a pattern takes in, but for git's own files and caches."""
    if not workspace.on_disk or not os.path.isdir(folder) or is_cache(folder):
        return []
    if target.exact and target.action == "edit" and not globs.is_pattern(target.name):
        return []  # mkdir, or a change of the folder's mode

    def may_lead_on(entry: os.DirEntry[str]) -> bool:
        is_above = "**" in target.name or entry.path.count("/") < target.name.count("/")
        is_reached = is_above or covers(target.name, entry.path)
        return is_reached and entry.name != ".git" and not is_cache(entry.path)

    return [entry.path for entry in islice(globs.walk(folder, may_lead_on), MOST_FILES)]


@dataclass(frozen=True, slots=True)
class _Command:
    program: str
    operands: Sequence[str]
    options: dict[str, list[str]]
    may_be_values: frozenset[str] = frozenset()  # those after an unknown program's options

    @classmethod
    def of(cls, argv: Sequence[str]) -> "_Command":
        name = argv[0].rpartition("/")[2]
        name, *words = (*_OTHER_NAMES.get(name, (name,)), *argv[1:])
        tool = tool_named(name)
        if tool is None:
            arguments = split_arguments(list(map(Word, words)), clusters=False)
            doubtful = (word for before, word in pairwise(words) if before in arguments.options)
            return cls(name, arguments.texts, _options_of(arguments, False), frozenset(doubtful))
        arguments = split_arguments(list(map(Word, words)), tool.values, clusters=tool.clusters)
        return cls(tool.name, arguments.texts, _options_of(arguments, tool.clusters))


def _options_of(arguments: Arguments, clusters: bool) -> dict[str, list[str]]:
    """A cluster such as `-rf` counts as its letters alone."""
    return {
        option: [word.text for word in given]
        for option, given in arguments.options.items()
        if not clusters or len(option) == 2 or option.startswith("--")
    }


def _spellings(argv: Sequence[str]) -> Iterator[Sequence[str]]:
    yield argv
    program = argv[0].rpartition("/")[2]
    if inner := _run_by_interpreter(argv):
        yield inner
    elif "/" in argv[0] and argv[0].endswith(".sh"):
        yield from ((shell, *argv) for shell in SHELLS)
    elif program in _PACKAGE_MANAGERS:
        yield from _script_spellings(program, argv)


def _run_by_interpreter(argv: Sequence[str]) -> Sequence[str]:
    program = argv[0].rpartition("/")[2]
    if program not in _RUNS_A_FILE and not PYTHON.fullmatch(program):
        return ()
    return list(dropwhile(lambda word: word.startswith("-"), argv[1:]))


def _script_spellings(program: str, argv: Sequence[str]) -> Iterator[Sequence[str]]:
    """A script is the same whoever runs it, but a rule against `npm` itself is none about pnpm."""
    operands = _Command.of(argv).operands
    script = operands[1:] if operands[:1] in (["run"], ["run-script"]) else operands
    options = [word for word in argv[1:] if word.startswith("-") and word != "--"]
    yield (program, *script, *options)
    yield ("run a script", *script, *options)


def _fits(wanted: _Command, command: _Command) -> bool:
    is_script = wanted.program in _PACKAGE_MANAGERS and wanted.operands[:1] == ["run"]
    if command.program == "run a script" and is_script and wanted.operands[1:]:
        wanted = replace(wanted, program=command.program, operands=wanted.operands[1:])
    if UNKNOWN in command.program:  # any program, so the words after it have to tell
        return bool(wanted.operands) and wanted.operands == command.operands[: len(wanted.operands)]
    if wanted.program != command.program or not _starts_with(wanted.operands, command):
        return False
    return all(_has_option(command, *option) for option in wanted.options.items())


def _starts_with(wanted: Sequence[str], command: _Command) -> bool:
    remaining = list(wanted)
    for operand in command.operands:
        if remaining and _is_word(remaining[0], operand):
            del remaining[0]
        elif operand not in command.may_be_values:
            break
    return not remaining


def _has_option(command: _Command, name: str, values: Sequence[str]) -> bool:
    return any(
        is_same_word(name, own) and all(any(_is_word(v, each) for each in given) for v in values)
        for own, given in command.options.items()
    )


def _is_word(wanted: str, word: str) -> bool:
    if UNKNOWN in word:
        return globs.name_matches(word.replace(UNKNOWN, "*"), wanted)
    wanted, word = posixpath.normpath(wanted), posixpath.normpath(word)
    return is_same_word(wanted, word) or globs.name_matches(wanted, word)
