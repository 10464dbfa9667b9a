"""Finding the shell code behind `npm run reset`, `make deploy` or `./deploy.sh`. None is run."""

import json
import os
import posixpath
import re
import shlex
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from compass.base import globs
from compass.base.git import repository_of
from compass.base.stamps import Stamp, file_stamp
from compass.base.text import read_text
from compass.model.workspace import Workspace, is_within
from compass.shell.changes import Change, Report
from compass.shell.justfile import Justfile
from compass.shell.makefile import MakeFiles, make_lines
from compass.shell.model import (
    MAX_SCRIPT_SECONDS,
    UNKNOWN,
    Arguments,
    Invocation,
    OverLimit,
    Place,
    Word,
    is_known,
    split_arguments,
)
from compass.shell.wrappers import SHELLS

MAX_SCRIPT_DEPTH = 5  # scripts that start scripts
MAX_SCRIPT_BYTES = 200_000  # of one file
MAX_SCRIPT_FILES = 100  # of any list that is searched

_NOT_OWN = re.compile(r"/(?:node_modules|\.?venv|site-packages|\.tox)/")
_SHELL_LINE = re.compile(r"#![^\n]{0,200}\b(?:ba|z|da|k|a)?sh\b")
_NPM_SHORTHANDS = {"test": "test", "t": "test", "tst": "test", "start": "start", "stop": "stop"}
_INSTALL_STAGES = ("preinstall", "install", "postinstall", "prepare")
_MANAGERS_OWN_OPTIONS = ("-s", "--silent", "--if-present", "-r", "--recursive")
_PNPM_WORKSPACE = re.compile(r"""^[ \t]*-[ \t]+['"]?([\w./*-]+)""", re.MULTILINE)
_MAKE_VALUES = ("-f", "--file", "--makefile", "-C", "--directory", "-I", "-o", "-W")
_MAKE_RUNS_NOTHING = (
    *("-n", "--dry-run", "--just-print", "--recon", "-q", "--question", "-t", "--touch"),
    *("-h", "--help", "-v", "--version"),
)
_JUSTFILES = ("justfile", "Justfile", "JUSTFILE", ".justfile")
_FILE_TESTS: Mapping[str, Callable[[os.stat_result], bool]] = {
    "-e": lambda _: True,
    "-f": lambda status: stat.S_ISREG(status.st_mode),
    "-d": lambda status: stat.S_ISDIR(status.st_mode),
    "-s": lambda status: status.st_size > 0,
}
_JUST_VALUES = ("-f", "--justfile", "-d", "--working-directory", "--shell", "--color")


@dataclass(frozen=True, slots=True)
class ProjectScript:
    name: str  # of the package's script, the recipe or the file
    code: str  # UNKNOWN for a part that can't be read
    place: Place
    parameters: Sequence[Word] = ()  # from $0 on
    env: Mapping[str, str] = field(default_factory=dict)
    up_to_date: str = ""  # the file that it is there to make, and that make would leave alone


class ProjectScripts:
    """Looks scripts up for one call. What is missing, too large or no shell is not found."""

    def __init__(self, workspace: Workspace, earlier: Sequence[Change]) -> None:
        """`earlier` grows with the call's changes, which may write a script and then run it."""
        self._workspace = workspace
        self._earlier = earlier
        self.deadline = time.thread_time() + MAX_SCRIPT_SECONDS
        self.found: set[str] = set()  # the files that a test found to be there
        self.stamps: dict[str, Stamp | None] = {}  # of the files looked for
        names = workspace.variable_names
        self.inherited = frozenset([UNKNOWN]) if names is None else names

    @property
    def is_out_of_time(self) -> bool:
        return time.thread_time() > self.deadline

    def check_time(self) -> None:
        """Scripts call one another, so no limit on the size of each would bound the work."""
        if self.is_out_of_time:
            raise OverLimit(f"has scripts that take more than {MAX_SCRIPT_SECONDS} s to read")

    def behind(self, report: Report) -> Iterable[ProjectScript]:
        invocation = report.invocation
        if invocation.place.host or invocation.argv[1:] == ("--version",):
            return []
        match invocation.program:
            case "npm" | "pnpm" | "yarn" | "bun":
                return self._of_package_manager(report)
            case "npm-run-all" | "npm-run-all2" | "run-s" | "run-p":
                return self._of_run_all(invocation)
            case "node" if name := report.arguments.value("--run"):
                return list(self._of_package(name, report.arguments.texts, invocation.place, False))
            case "make" | "gmake":
                return self._of_make(report)
            case "just":
                return self._of_just(report)
        return self._of_shell_file(report)

    def read(self, path: str) -> str | None:
        self.check_time()
        for change in reversed(self._earlier[-MAX_SCRIPT_FILES:]):
            if change.target.name == path and change.target.action == "write":
                return change.content
        if not (self._workspace.on_disk and self._is_own(path)):
            return None
        stamp = self.stamps[path] = file_stamp(path)
        if stamp is None or stamp[1] > MAX_SCRIPT_BYTES:
            return None
        return _text_of(path, stamp)

    def is_there(self, path: str, test: str = "-e") -> bool:
        """As `test` tells it. False too where the call may have changed the file."""
        status = self._status_of(path)
        if status is None or not _FILE_TESTS[test](status):
            return False
        self.found.add(path)
        return True

    def _time_of(self, path: str) -> int | None:
        status = self._status_of(path)
        return status.st_mtime_ns if status else None

    def _status_of(self, path: str) -> os.stat_result | None:
        if not self._workspace.on_disk or len(self._earlier) > MAX_SCRIPT_FILES:
            return None
        targets = (change.target for change in self._earlier)
        if any(each.is_command("git") or globs.reaches(each.name, path) for each in targets):
            return None
        self.stamps[path] = file_stamp(path)
        try:
            return os.stat(path)
        except (OSError, ValueError):
            return None

    def _matches_any(self, pattern: str) -> bool:
        folder = posixpath.dirname(pattern)
        if not globs.is_pattern(pattern):
            return self.is_there(pattern)
        if globs.is_pattern(folder) or "**" in pattern or not self.is_there(folder):
            return False
        matches = islice(globs.find(pattern), MAX_SCRIPT_FILES)
        return any(globs.reaches(pattern, path) and self.is_there(path) for path in matches)

    def _included(self, path: str) -> str | None:
        text = self.read(path)
        return "" if text is None and is_known(path) and self.stamps.get(path, 0) is None else text

    def _is_own(self, path: str) -> bool:
        workspace = self._workspace
        if _NOT_OWN.search(path.removeprefix(workspace.project)):
            return False
        if any(is_within(path, root) for root in (workspace.project, *workspace.temp_folders)):
            return True
        repository = repository_of(workspace.project)
        return bool(repository and is_within(path, repository))

    def _nearest(self, folder: str, *names: str) -> tuple[str, str]:
        """The folder in which the first such file lies, upwards from this one, and its text."""
        while folder != "/" and UNKNOWN not in folder:
            for name in names:
                path = f"{folder}/{name}"
                text = self.read(path)
                if text is not None or (self._workspace.on_disk and os.path.lexists(path)):
                    return folder, text or ""
            folder = posixpath.dirname(folder)
        return folder, ""

    def _of_shell_file(self, report: Report) -> list[ProjectScript]:
        words, place = report.invocation.words, report.invocation.place
        is_given_to_shell = report.invocation.program in (*SHELLS, "source", ".")
        if is_given_to_shell:
            arguments = split_arguments(words[1:], ("-o", "-O"), stop_at_operand=True)
            words = () if arguments.has("-n") else tuple(arguments.operands)
        if not words or not (is_given_to_shell or "/" in words[0].text):
            return []
        path = place.path(words[0].text)
        code = self.read(path)
        if code is None or not (is_given_to_shell or _is_shell(path, code)):
            return []
        return [ProjectScript(posixpath.basename(path), code, place, (Word(path), *words[1:]))]

    def _of_package_manager(self, report: Report) -> list[ProjectScript]:
        arguments, place = report.arguments, report.invocation.place
        wanted, operands = _workspaces_named(arguments)
        names, passed_on = _package_scripts_named(operands, report)
        if not names:
            return []
        places = self._workspaces(place, wanted) if wanted else [place]
        has_hooks = not arguments.has("--ignore-scripts")
        return [
            script
            for there in places
            for name in names
            for script in self._of_package(name, passed_on, there, has_hooks and len(names) == 1)
        ]

    def _of_package(
        self, name: str, passed_on: Sequence[str], place: Place, has_hooks: bool = True
    ) -> Iterator[ProjectScript]:
        folder, text = self._nearest(place.cwd, "package.json")
        scripts = _table(_manifest(text), "scripts")
        if name not in scripts and name != "version":
            return
        for stage in (f"pre{name}", name, f"post{name}") if has_hooks else (name,):
            if isinstance(code := scripts.get(stage), str):
                code += f" {shlex.join(passed_on)}" if stage == name and passed_on else ""
                yield ProjectScript(stage, code, Place(folder))

    def _of_run_all(self, invocation: Invocation) -> list[ProjectScript]:
        names = [word.text for word in invocation.words[1:] if not word.text.startswith("-")]
        place = invocation.place
        return [each for name in names[:MAX_SCRIPT_FILES] for each in self._matching(name, place)]

    def _matching(self, given: str, place: Place) -> list[ProjectScript]:
        """npm-run-all takes such names as `build:*`."""
        pattern, *passed_on = given.split() or [""]
        scripts = _table(_manifest(self._nearest(place.cwd, "package.json")[1]), "scripts")
        names = [name for name in scripts if globs.name_matches(pattern, name)]
        passed_on = [word for word in passed_on if word != "--"]
        found = [each for name in names for each in self._of_package(name, passed_on, place)]
        return found or [ProjectScript(given, UNKNOWN, place)]

    def _workspaces(self, place: Place, wanted: Sequence[str]) -> list[Place]:
        top, text = self._nearest(place.cwd, "package.json")
        listed = _manifest(text).get("workspaces")
        listed = listed.get("packages") if isinstance(listed, dict) else listed
        if not isinstance(listed, list):
            listed = _PNPM_WORKSPACE.findall(self.read(f"{top}/pnpm-workspace.yaml") or "")
        places = []
        for pattern in listed[:MAX_SCRIPT_FILES] if self._workspace.on_disk else ():
            manifests = Place(top).path(f"{pattern}/package.json".replace("**", "*"))
            self.stamps[globs.fixed_part(manifests)] = file_stamp(globs.fixed_part(manifests))
            for path in islice(globs.find(manifests), MAX_SCRIPT_FILES):
                folder = posixpath.dirname(path)
                name = str(_manifest(self.read(path) or "").get("name"))
                if any(_is_package(each, name, folder, place) for each in wanted):
                    places.append(Place(folder))
        return places

    def _of_make(self, report: Report) -> Iterator[ProjectScript]:
        place, env = report.invocation.place, report.invocation.env
        arguments = split_arguments(report.invocation.words[1:], _MAKE_VALUES)
        if arguments.has(*_MAKE_RUNS_NOTHING):
            return
        given = arguments.value("-f", "--file", "--makefile")
        names = [given] if given else ["GNUmakefile", "makefile", "Makefile"]
        text = next(filter(None, (self.read(place.path(name)) for name in names)), "")
        settings = dict(w.text.split("=", 1) for w in arguments.operands if w.is_assignment)
        goals = [w.text for w in arguments.operands if not (w.is_assignment or w.text.isdecimal())]
        known = {**env, "CURDIR": place.cwd, "PWD": place.cwd, "HOME": self._workspace.home}
        known = dict.fromkeys(self.inherited, UNKNOWN) | known
        known["MAKECMDGOALS"] = " ".join(goals)
        is_forced = arguments.has("-B", "--always-make", "-W")
        files = MakeFiles(
            lambda name: self._included(place.path(name)),
            lambda name: None if is_forced else self._time_of(place.path(name)),
            lambda name: self._matches_any(place.path(name)),
            self.check_time,
        )
        for goal, code, exported, file in make_lines(text, goals, known, settings, files):
            yield ProjectScript(goal, code, place, (), dict(exported), file and place.path(file))

    def _of_just(self, report: Report) -> list[ProjectScript]:
        place = report.invocation.place
        arguments = split_arguments(report.invocation.words[1:], _JUST_VALUES, stop_at_operand=True)
        if _only_lists(arguments):
            return []
        if given := arguments.value("-f", "--justfile"):
            folder, text = posixpath.dirname(place.path(given)), self.read(place.path(given)) or ""
        else:
            folder, text = self._nearest(place.cwd, *_JUSTFILES)
        there = place.inside(arguments.value("-d", "--working-directory") or folder)
        justfile = Justfile(
            text, folder, {*self.inherited, *report.invocation.env}, self.check_time
        )
        return [
            ProjectScript(
                name,
                code,
                there,
                tuple(map(Word, (name, *values.values()))),
                {**values, **justfile.exported},
            )
            for name, code, values in justfile.run(arguments.texts)
        ]


def _workspaces_named(arguments: Arguments) -> tuple[list[str], list[Word]]:
    """With the operands that are left."""
    operands = arguments.operands
    if arguments.texts[:1] == ["workspace"] and operands[2:]:
        return [operands[1].text], operands[2:]
    wanted = [word.text for word in arguments.values("-w", "--workspace", "--filter", "-F")]
    is_all = arguments.has("--workspaces", "-ws", "-r", "--recursive")
    return ["*"] if is_all and not wanted else wanted, operands


def _package_scripts_named(
    operands: Sequence[Word], report: Report
) -> tuple[Sequence[str], list[str]]:
    """The scripts that a package manager's words start, and the arguments for them."""
    match report.invocation.program, [word.text for word in operands]:
        case (_, ["install" | "i" | "ci"]) | ("yarn", []):
            return () if report.arguments.has("--ignore-scripts") else _INSTALL_STAGES, []
        case _, ["version", _, *_]:
            return ["version"], []
        case _, ["run" | "run-script" | "rum", name, *_]:
            return [name], _passed_on(operands[1:], report)
        case program, [name, *_] if report.runs and _may_be_script(name, program):
            return [_NPM_SHORTHANDS.get(name, name)], _passed_on(operands, report)
    return (), []


def _may_be_script(name: str, program: str) -> bool:
    """Without `run` before it."""
    if program == "npm":
        return name in _NPM_SHORTHANDS
    return program != "bun" or name not in ("test", "build")


def _passed_on(operands: Sequence[Word], report: Report) -> list[str]:
    """npm keeps the options that come before `--`. The others pass on all that follows the name."""
    words = report.invocation.words
    rest = [word.text for word in words[words.index(operands[0]) + 1 :]]
    own = list(takewhile(lambda text: text != "--", rest))
    after_dashes = rest[len(own) + 1 :]
    if report.invocation.program == "npm":
        kept = set(own)
        return [*(word.text for word in operands[1:] if word.text in kept), *after_dashes]
    return [*(text for text in own if text not in _MANAGERS_OWN_OPTIONS), *after_dashes]


def _is_package(wanted: str, name: str, folder: str, place: Place) -> bool:
    wanted = wanted.removesuffix("...")
    names = (name, name.rpartition("/")[2])
    if any(globs.name_matches(wanted, each) for each in names):
        return True
    return globs.reaches(place.path(wanted), folder)


def _only_lists(arguments: Arguments) -> bool:
    showing = ("-n", "--dry-run", "-l", "--list", "-s", "--show", "--summary", "--dump")
    return arguments.has(*showing, "--evaluate", "--variables", "--fmt", "-h", "--help")


def _is_shell(path: str, code: str) -> bool:
    if code.startswith("#!"):
        return bool(_SHELL_LINE.match(code))
    return path.endswith((".sh", ".bash", ".zsh"))


@lru_cache(maxsize=64)
def _text_of(path: str, _: Stamp) -> str | None:
    try:
        # Opening a pipe would wait for ever.
        return read_text(path).replace("\r\n", "\n") if os.path.isfile(path) else None
    except OSError:
        return None


@lru_cache(maxsize=32)
def _manifest(text: str) -> Mapping[str, Any]:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _table(fields: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    table = fields.get(key)
    return table if isinstance(table, dict) else {}
