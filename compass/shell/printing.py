"""What a few commands print, and which files `find` selects, where more depends on it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product, takewhile

from compass.shell.expansion import unescape
from compass.shell.model import UNKNOWN, VAGUE, Arguments, Invocation, Word, split_arguments

_KEEPS_LINES = ("sort", "uniq", "tee")
_PICKS_LINES = ("head", "tail", "grep", "egrep")
_GREP_VALUES = ("-e", "-f", "-m", "-g", "-t", "--glob", "--type", "--include", "--exclude")

_GIT_VALUES = ("-e", "-x", "--exclude", "-C", "-c")
_MOVES_NAMES = ("-C", "--full-name", "--work-tree")
_PLAIN_GLOB = re.compile(r"\*\.\w+")
_PLAIN_PATHSPEC = re.compile(r"[\w./-]++|(?>[\w.-]++/)*+\*\.\w+")

_MOST_PATTERNS = 1_000
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_PRINTS_TO_FILE = ("-fprint", "-fprint0", "-fprintf", "-fls")
_SELECTS_ALL = ("-print", "-print0", "-delete", "-depth", "-o", "-or", "(", ")", "-a", "-and")


def printed(invocation: Invocation, project: str) -> str:
    """The output, with UNKNOWN for what the line doesn't show."""
    texts = [word.text for word in invocation.words[1:]]
    match invocation.program, texts:
        case "echo", _:
            return _echoed(texts)
        case "printf", [template, *values]:
            return _formatted(template, values)
        case "cat", [] | ["-"] if invocation.stdin is not None:
            return invocation.stdin
        case ((":" | "true"), _):
            return ""
        case "git", ["rev-parse", "--show-toplevel"]:
            return project
    return _one_path(invocation, texts) or _listed(invocation)


def _echoed(texts: list[str]) -> str:
    match texts:
        case ["-e", *rest]:
            return unescape(" ".join(rest)) + "\n"
        case ["-n", *rest]:
            return " ".join(rest)
    return " ".join(texts) + "\n"


def _one_path(invocation: Invocation, texts: list[str]) -> str | None:
    match invocation.program, texts:
        case "pwd", _:
            return invocation.place.cwd
        case "mktemp", _:
            return _temporary_name(invocation)
        case "dirname", [path] | ["--", path] if UNKNOWN not in path:
            return posixpath.dirname(path) or "."
        case "basename", [path]:
            return posixpath.basename(path.rstrip("/"))
        case ("realpath", [path]) | ("readlink", ["-f", path]):
            return invocation.place.path(path)
        case ("which", [name]) | ("command", ["-v", name]):
            return f"/{UNKNOWN}/{name}"
    return None


def _listed(invocation: Invocation) -> str:
    """The files that a program lists, or lets through from its input."""
    program, stdin = invocation.program, invocation.stdin
    if program == "find":
        return "\n".join(read_find(invocation.words[1:]).patterns)
    if program == "ls":
        return _globs_among(split_arguments(invocation.words[1:]).texts)
    if stdin and program in _KEEPS_LINES:
        return stdin
    if stdin and program in _PICKS_LINES:
        return "\n".join(line + VAGUE for line in stdin.splitlines())
    if program == "git":
        return _gits_files(split_arguments(invocation.words[1:], _GIT_VALUES))
    return _matching_files(invocation) if program in ("grep", "rg") else UNKNOWN


def _globs_among(paths: list[str]) -> str:
    return "\n".join(path if "*" in path else UNKNOWN for path in paths) or UNKNOWN


def _formatted(template: str, values: list[str]) -> str:
    pieces = re.split(r"%[-\d.]*[a-z]", unescape(template))
    slots = len(pieces) - 1
    if not slots:
        return pieces[0]
    if len(template) * len(values) > 100_000:
        return UNKNOWN
    output = []
    for start in range(0, max(len(values), 1), slots):
        filling = [*values[start : start + slots], *[""] * len(pieces)]
        output += [piece + value for piece, value in zip(pieces, filling, strict=False)]
    return "".join(output)


def _temporary_name(invocation: Invocation) -> str:
    arguments = split_arguments(invocation.words[1:], ("-p", "--suffix"))
    folder = arguments.value("-p", "--tmpdir")
    if arguments.operands and not folder and not arguments.has("-t", "--tmpdir"):
        return re.sub("X{3,}", UNKNOWN, arguments.texts[0])
    return f"{folder or '/tmp'}/tmp.{UNKNOWN}"


def _matching_files(invocation: Invocation) -> str:
    arguments = split_arguments(invocation.words[1:], _GREP_VALUES)
    roots = arguments.texts if arguments.has("-e", "-f") else arguments.texts[1:]
    names = [word.text for word in arguments.values("--include", "-g", "--glob")]
    if not all(map(_PLAIN_GLOB.fullmatch, names)) or len(names) * len(roots) > _MOST_PATTERNS:
        names = []
    if not (roots or names) or not arguments.has("-l", "--files-with-matches"):
        return UNKNOWN
    pairs = product(roots or ["."], names)
    found = [f"{root}/**/{name}" if _is_folder(root) else root for root, name in pairs]
    return "\n".join(path + VAGUE for path in found or roots)


def _is_folder(path: str) -> bool:
    return not posixpath.splitext(path)[1] and "*" not in path


def _gits_files(arguments: Arguments) -> str:
    """Those within the pathspecs of `ls-files` or `grep -l`. Git's `*` reaches into folders."""
    pathspecs = arguments.texts[arguments.separator or 1 :]
    is_grep = arguments.texts[:1] == ["grep"] and arguments.has("-l") and arguments.separator
    lists = (is_grep or arguments.texts[:1] == ["ls-files"]) and not arguments.has(*_MOVES_NAMES)
    if not (lists and pathspecs and all(map(_PLAIN_PATHSPEC.fullmatch, pathspecs))):
        return UNKNOWN
    return "\n".join(each.replace("*", "**/*") + VAGUE for each in pathspecs)


@dataclass(slots=True)
class Search:
    roots: list[str]
    all_words: set[str]
    commands: list[list[Word]] = field(default_factory=list)
    deletes: bool = False
    outputs: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    depth: str = "**"
    marker: str = ""  # VAGUE once a test narrows it in a way that no glob can say

    @property
    def patterns(self) -> list[str]:
        pairs = product(self.roots, self.names or ["*"])
        if len(self.roots) * len(self.names) > _MOST_PATTERNS:
            pairs = product(self.roots, [f"*{VAGUE}"])
        return [posixpath.join(root, self.depth, name) + self.marker for root, name in pairs]

    def read_action(self, action: str, rest: Iterator[Word]) -> bool:
        if action in _RUNS:
            self.commands.append(list(takewhile(lambda word: word.text not in (";", "+"), rest)))
        elif action in _PRINTS_TO_FILE:
            self.outputs.append(_next_text(rest))
        elif action == "-delete":
            self.deletes = True
        else:
            return False
        return True

    def read_test(self, test: str, rest: Iterator[Word], is_negated: bool) -> None:
        match test:
            case "-name" | "-iname" if not is_negated:
                self.names.append(_next_text(rest))
            case "-prune" if "-o" in self.all_words:
                self.names, self.marker = [], VAGUE
            case "-maxdepth" if _next_text(rest) == "1":
                self.depth = ""
            case "-type" if not is_negated:
                if _next_text(rest) != "f" and "-name" not in self.all_words:
                    self.marker = VAGUE
            case _ if test not in (*_SELECTS_ALL, "-prune"):
                self.marker = VAGUE


def _next_text(words: Iterator[Word]) -> str:
    return next(words, Word("")).text


def read_find(words: Sequence[Word]) -> Search:
    words = [word for word in words if word.text not in ("-H", "-L", "-P", "-E", "-x")]
    roots = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), words))
    search = Search([word.text for word in roots] or ["."], {word.text for word in words})
    remaining, is_negated = iter(words[len(roots) :]), False
    for word in remaining:
        if not search.read_action(word.text, remaining):
            search.read_test(word.text, remaining, is_negated)
        is_negated = word.text in ("!", "-not")
    return search
