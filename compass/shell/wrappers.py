"""Programs that run other commands: `sudo`, `xargs`, `sh -c`, `uv run`, `ssh` and their kin."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from itertools import takewhile

from compass.model.effect import Host
from compass.shell.changes import as_name
from compass.shell.model import (
    ANY_VARIABLE,
    UNKNOWN,
    VAGUE,
    Arguments,
    Invocation,
    Place,
    Word,
    split_arguments,
)
from compass.shell.powershell import as_shell
from compass.shell.printing import read_find

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish")
PYTHON = re.compile(r"(?:python|pypy)[\d.]*")

_XARGS_VALUES = ("-I", "-J", "-n", "-P", "-L", "-d", "-s", "-E", "-a", "-j", "--max-args", "--jobs")
_PYTHON_SCRIPTS = ("manage.py", "setup.py", "compass")  # which the table of tools knows
_FD_RUNS = ("-x", "-X", "--exec", "--exec-batch")
_MAX_ITEMS = 64
_DAEMON_OPTIONS = ("-H", "--host", "-c", "--context", "--connection", "--url")
_DAEMON_VARIABLES = ("DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST")
_LOCAL_DAEMON = re.compile(
    r"(?:unix|npipe|fd)://.*|(?:tcp://)?(?:localhost|127\.0\.0\.1)?(?::\d+)?"
    r"|default|rootless|orbstack|(?:desktop|colima|rancher|lima|podman-machine)[\w-]*"
)


@dataclass(frozen=True, slots=True)
class InnerScript:
    code: str
    words: Sequence[Word]  # where it was typed, if it was
    place: Place
    parameters: Sequence[Word] = ()  # from $0 on
    stdin: str | None = None
    same_shell: bool = False


@dataclass(frozen=True, slots=True)
class Wrapper:
    """An entry of wrappers.toml, which explains the fields."""

    subcommand: Sequence[str]
    values: Sequence[str] = ()
    skip: int = 0
    chdir: Sequence[str] = ()
    script: Sequence[str] = ()
    unless: Sequence[str] = ()
    joins: bool = False
    separated: bool = False
    packages: bool = False
    loads: bool = False
    host: str = ""
    remote: bool = False


Inner = Invocation | InnerScript


def where_it_acts(invocation: Invocation) -> Invocation:
    """Docker's client may be pointed at the daemon of another machine."""
    if invocation.program not in ("docker", "docker-compose", "podman", "nerdctl"):
        return invocation
    own = split_arguments(invocation.words[1:], (*_DAEMON_OPTIONS, "-f"), stop_at_operand=True)
    given = (own.value(*_DAEMON_OPTIONS), *map(invocation.env.get, _DAEMON_VARIABLES))
    daemon = next(filter(None, given), "default")
    if _LOCAL_DAEMON.fullmatch(daemon):
        return invocation
    host = Host("ssh", as_name(daemon).rpartition("://")[2])
    return replace(invocation, place=Place(f"/{UNKNOWN}", host, remote=True))


def unwrap(invocation: Invocation) -> list[Inner]:
    """What this invocation would run in turn. Empty for an ordinary program."""
    program = invocation.program
    if program.lower().removesuffix(".exe") in ("pwsh", "powershell"):
        return _powershell(invocation)
    if PYTHON.fullmatch(program):
        return _python_module(invocation)
    if program in _OWN_READERS:
        return _OWN_READERS[program](invocation)
    tried = (_through(wrapper, invocation) for wrapper in _wrappers().get(program, ()))
    return next(filter(None, tried), [])


@cache
def _wrappers() -> dict[str, list[Wrapper]]:
    table = tomllib.loads(files(__package__).joinpath("wrappers.toml").read_text("utf-8"))
    wrappers: dict[str, list[Wrapper]] = {}
    for names, entry in table.items():
        fields = {
            key: value.split() if isinstance(value, str) and key != "host" else value
            for key, value in entry.items()
        }
        for name in names.split(","):
            program, *subcommand = name.split()
            wrappers.setdefault(program, []).append(Wrapper(subcommand, **fields))  # type: ignore[arg-type]
    return wrappers


def _through(wrapper: Wrapper, invocation: Invocation) -> list[Inner]:
    valued = (*wrapper.values, *wrapper.chdir, *wrapper.script)
    own = Arguments(operands=list(invocation.words[1:]))
    skipped: list[str] = []
    for expected in (*wrapper.subcommand, *[None] * wrapper.skip):
        own = _past_options(own, valued)
        if not own.operands or expected not in (None, own.operands[0].text):
            return []
        skipped.append(own.operands.pop(0).text)
    if wrapper.separated and own.separator is None:
        own = split_arguments(own.operands, valued)
        own.operands = [] if own.separator is None else own.operands[own.separator :]
    else:
        own = _past_options(own, valued)
    if own.has("--help", "--version", *wrapper.unless):
        return []

    place = _place_inside(wrapper, "".join(skipped[len(wrapper.subcommand) :]), invocation.place)
    if folder := own.value(*wrapper.chdir):
        place = place.inside(folder)
    return _wrapped(wrapper, own, invocation, place)


def _place_inside(wrapper: Wrapper, host_name: str, outside: Place) -> Place:
    if not wrapper.host:
        return outside
    host = Host(wrapper.host, as_name(host_name))
    return Place(f"/{UNKNOWN}", host, wrapper.remote or outside.remote)


def _wrapped(wrapper: Wrapper, own: Arguments, invocation: Invocation, place: Place) -> list[Inner]:
    """What is left after the wrapper's own words, as shell code or as a command."""
    if scripts := own.values(*wrapper.script):
        words = [*scripts, *own.operands]
        return [InnerScript(_joined(words), words, place, stdin=invocation.stdin)]
    if wrapper.joins and own.operands:
        return [InnerScript(_joined(own.operands), own.operands, place, stdin=invocation.stdin)]
    if wrapper.joins and invocation.stdin:
        return [InnerScript(invocation.stdin, (), place)]

    assignments = list(takewhile(lambda word: word.is_assignment, own.operands))
    command = own.operands[len(assignments) :]
    if not command:
        return []
    if wrapper.packages:
        command[0] = command[0].with_text(re.split(r"(?<=.)(?:@|==|\[)", command[0].text)[0])
    env = {**invocation.env, **dict(word.text.split("=", 1) for word in assignments)}
    env |= ANY_VARIABLE if wrapper.loads else {}
    return [Invocation(tuple(command), place, invocation.stdin, env)]


def _past_options(arguments: Arguments, valued: Sequence[str]) -> Arguments:
    further = split_arguments(arguments.operands, valued, stop_at_operand=True)
    further.options |= arguments.options
    return further


def _shell(invocation: Invocation) -> list[Inner]:
    valued = ("-o", "-O", "--rcfile", "--init-file")
    arguments = split_arguments(invocation.words[1:], valued, stop_at_operand=True)
    operands, place, stdin = arguments.operands, invocation.place, invocation.stdin
    if arguments.has("-n", "--help", "--version"):
        return []
    if arguments.has("-c") and operands:
        return [InnerScript(operands[0].text, operands[:1], place, operands[1:], stdin)]
    if stdin and arguments.has("-s"):
        return [InnerScript(stdin, (), place, [invocation.words[0], *operands])]
    if stdin and arguments.texts[:1] in ([], ["-"], ["/dev/stdin"]):
        return [InnerScript(stdin, (), place, operands)]
    return []


def _eval(invocation: Invocation) -> list[Inner]:
    words = invocation.words[1:]
    return [InnerScript(_joined(words), words, invocation.place, same_shell=True)]


def _trap(invocation: Invocation) -> list[Inner]:
    words = invocation.words[1:]
    if len(words) < 2 or words[0].text.startswith("-"):
        return []
    return [InnerScript(words[0].text, words[:1], invocation.place)]


def _concurrently(invocation: Invocation) -> list[Inner]:
    valued = ("-n", "--names", "-c", "--prefix-colors", "-p", "--prefix", "-s", "--success")
    return [
        InnerScript(re.sub(r"^(p?npm|yarn|bun):", r"\1 run ", word.text), [word], invocation.place)
        for word in split_arguments(invocation.words[1:], valued).operands
    ]


def _powershell(invocation: Invocation) -> list[Inner]:
    words = invocation.words
    for index, word in enumerate(words):
        if word.text.lower() in ("-c", "-command") and (code := words[index + 1 :]):
            return [InnerScript(as_shell(_joined(code)), code, invocation.place)]
    return []


def _xargs(invocation: Invocation) -> list[Inner]:
    arguments = split_arguments(
        invocation.words[1:], _XARGS_VALUES, attached=("-i",), stop_at_operand=True
    )
    command = list(takewhile(lambda word: word.text != ":::", arguments.operands))
    slot = arguments.value("-I", "-J", "-i", "--replace")
    if arguments.has("-i", "--replace") or invocation.program == "parallel":
        slot = slot or "{}"
    fed = (invocation.stdin or UNKNOWN).replace("\0", "\n")
    items = arguments.texts[len(command) + 1 :] or (fed.splitlines() if slot else fed.split())
    if invocation.program == "parallel" and len(command) == 1 and " " in command[0].text:
        command = [Word("sh"), Word("-c"), *command]
    return _for_each(invocation, command, slot, items)


def _find(invocation: Invocation) -> list[Inner]:
    search = read_find(invocation.words[1:])
    return [
        inner
        for command in search.commands
        for inner in _for_each(invocation, command, "{}", search.patterns)
    ]


def _fd(invocation: Invocation) -> list[Inner]:
    own = list(takewhile(lambda word: word.text not in _FD_RUNS, invocation.words[1:]))
    command = invocation.words[len(own) + 2 :]
    arguments = split_arguments(own, ("-e", "--extension", "-t", "--type", "-E", "-d"))
    extension = arguments.value("-e", "--extension")
    name = f"*.{extension}" if extension else "*"
    patterns = [f"{root}/**/{name}{VAGUE}" for root in arguments.texts[1:] or ["."]]
    return _for_each(invocation, command, "{}", patterns)


def _for_each(
    outer: Invocation, command: Sequence[Word], slot: str | None, items: list[str]
) -> list[Inner]:
    """The command with each item in its slot, or with all of them at its end."""
    if not command:
        return []
    if not items or len(items) > _MAX_ITEMS:
        items = [UNKNOWN]
    if not slot or not any(slot in word.text for word in command):
        return [replace(outer, words=(*command, *map(Word, items)), stdin=None)]
    return [
        replace(
            outer,
            words=tuple(word.with_text(word.text.replace(slot, item)) for word in command),
            stdin=None,
        )
        for item in items
    ]


def _python_module(invocation: Invocation) -> list[Inner]:
    words = invocation.words
    for index, word in enumerate(words[1:], start=1):
        if word.text in ("-W", "-X") or words[index - 1].text in ("-W", "-X"):
            continue
        found = re.fullmatch(r"-[A-Zbdiqsuv]*(m(.*))?", word.text)
        if word.text.rpartition("/")[2] in _PYTHON_SCRIPTS:
            return [replace(invocation, words=words[index:])]
        if not found or word.text == "-":
            break
        if found[1]:
            module = (word.with_text(found[2]),) if found[2] else ()
            command = (*module, *words[index + 1 :])
            return [replace(invocation, words=command)] if command else []
    return []


def _joined(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


_OWN_READERS: Mapping[str, Callable[[Invocation], list[Inner]]] = {
    **dict.fromkeys((*SHELLS, "source", "."), _shell),
    "concurrently": _concurrently,
    "eval": _eval,
    "fd": _fd,
    "fdfind": _fd,
    "find": _find,
    "parallel": _xargs,
    "trap": _trap,
    "xargs": _xargs,
}
