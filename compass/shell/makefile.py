"""The shell code that make would run for a goal. What a file leaves open is UNKNOWN."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from compass.shell.model import ANY_VARIABLE, MAX_CODE_CHARS, UNKNOWN, is_unset

_MOST_RECIPES = 200  # followed for one command
_MOST_INCLUDES = 10
_MOST_EXPORTS = 50
_MOST_EXPANSIONS = 5_000
_MOST_LEVELS = 20  # of variables within variables, or of prerequisites
_MOST_DOUBTS = 4  # conditions within or after one another that are read both ways

_MAKES_OWN = {"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "c++", "AR": "ar"}
_REFERENCE_PART = re.compile(r"\$[({]|\$.|[(){}]", re.DOTALL)
_MAKE_ASSIGNMENT = re.compile(r"(?>(?:export|override) ++)*+([\w.-]++)[ \t]*+([:?+!]{0,2})=(.*)")
_MAKE_CONDITION = re.compile(r"(else\b)?[ \t]*+(?:(ifn?(?:eq|def))\b(.*))?")
_DEFINE = re.compile(r"(?>(?:export|override) ++)*+define ++([\w.-]++)")
_TWO_QUOTED = re.compile(r"""["']([^"']*+)["'][ \t]++["']([^"']*+)["']""")
_QUOTED_VARIABLE = re.compile(r'"\$[({](\w++)[)}]"')
_LEADING_VARIABLE = re.compile(r"[@+\s-]*+\$[({](\w++)[)}](?!/)")


@dataclass(slots=True)
class _Recipe:
    needs: str = ""  # as it was written
    lines: list[str] = field(default_factory=list)
    assignments: list[str] = field(default_factory=list)  # for it and what it needs
    ruled_out: list[str] = field(default_factory=list)  # lines in branches that aren't taken
    always_runs: bool = False


class MakeFiles(NamedTuple):
    read: Callable[[str], str | None]  # empty for a file that is missing
    time_of: Callable[[str], int | None]
    matches_any: Callable[[str], bool]
    check_time: Callable[[], None]


class MakeLine(NamedTuple):
    goal: str
    code: str
    exported: tuple[tuple[str, str], ...] = ()
    up_to_date: str = ""  # the file that its recipe makes, if make would leave that alone


class _Branch(NamedTuple):
    is_taken: bool = True
    is_settled: bool = False  # no later branch of its condition can be taken
    doubts: int = 0  # the conditions on the way to it that can't be told


def make_lines(
    text: str,
    goals: Sequence[str],
    env: Mapping[str, str],
    settings: Mapping[str, str],
    files: MakeFiles,
) -> Iterator[MakeLine]:
    """A file with conditions that can't be told is read each way, and all its lines count."""
    files = files._replace(read=cache(files.read))
    seen: set[MakeLine] = set()
    guesses = doubts = 0
    while guesses < 2 ** min(doubts, _MOST_DOUBTS):
        makefile = _Makefile(text, env, settings, files, guesses)
        lines = [line for line in makefile.run(goals) if line not in seen]
        yield from lines
        seen.update(lines)
        guesses, doubts = guesses + 1, max(doubts, makefile.doubts)


class _Makefile:
    """One reading. Every prerequisite is followed, even one that is up to date."""

    def __init__(
        self,
        text: str,
        env: Mapping[str, str],
        settings: Mapping[str, str],
        files: MakeFiles,
        guesses: int,
    ) -> None:
        """`settings` are those of the command line, which outrank the file's.

        Each bit of `guesses` fails the conditions that can't be told at one depth.
        """
        self._variables = {**_MAKES_OWN, **env}
        self._settings = dict(settings)
        self._files = files
        self._guesses = guesses
        self.doubts = 0
        self._is_in_condition = False  # there, and never in a path, what nothing sets is empty
        self._exported = [*settings]
        self._recipes: dict[str, list[_Recipe]] = {}
        self._followed: set[str] = set()
        self._up_to_date: dict[str, int] = {}  # each with its time
        self._includes_left = _MOST_INCLUDES
        self._expansions_left = _MOST_EXPANSIONS
        self._recipe: _Recipe | None = None  # the one that a line with the prefix belongs to
        self._read(text)
        self._patterns = [name for name in self._recipes if "%" in name and name != "%"]
        self._phony = set(self._needs_of(self._recipes_of(".PHONY")))

    def run(self, goals: Sequence[str]) -> Iterator[MakeLine]:
        default = self._expand(self._variables.get(".DEFAULT_GOAL", "")).split()
        for goal in goals or default or self._first_goal():
            if not self._recipes_of(goal):
                yield MakeLine(goal, UNKNOWN)
                self._recipes[goal] = self._recipes.get("%") or self._recipes.get(".DEFAULT", [])
            yield from self._lines_for(goal, goal, 0)

    def _first_goal(self) -> list[str]:
        for name, recipes in self._recipes.items():
            only_assigns = all(recipe.assignments for recipe in recipes)
            if not (only_assigns or name.startswith(".") or "%" in name):
                return [name]
        return []

    def _read(self, text: str) -> None:
        self._recipe = None
        branches: list[_Branch] = []
        remaining = iter(_logical_lines(text))
        for line in remaining:
            self._files.check_time()
            is_taken = not branches or branches[-1].is_taken
            if self._recipe and line.startswith(self._prefix):
                (self._recipe.lines if is_taken else self._recipe.ruled_out).append(line[1:])
            elif statement := line.partition("#")[0].lstrip():
                self._read_statement(statement, branches, remaining)

    @property
    def _prefix(self) -> str:
        return self._variables.get(".RECIPEPREFIX", "")[:1] or "\t"

    def _read_statement(self, line: str, branches: list[_Branch], rest: Iterator[str]) -> None:
        word, is_taken = line.split(maxsplit=1)[0], not branches or branches[-1].is_taken
        if word == "endif":
            del branches[-1:]
        elif word in ("else", "ifeq", "ifneq", "ifdef", "ifndef"):
            self._branch(line, branches)
        elif defined := _DEFINE.match(line):
            value = "\n".join(_until_endef(rest))
            self._variables |= {defined[1]: value} if is_taken else {}
        elif is_taken:
            self._recipe = self._statement(line)

    def _branch(self, line: str, branches: list[_Branch]) -> None:
        found = _MAKE_CONDITION.match(line)
        assert found
        is_else, kind, operands = found.groups()
        if is_else and branches:
            was_taken, is_settled, doubts = branches.pop()
            is_settled |= was_taken and doubts <= _MOST_DOUBTS  # past that, every branch counts
        else:
            is_reached, _, doubts = branches[-1] if branches else _Branch()
            is_settled = not is_reached
        self._is_in_condition = True
        holds = not is_settled and (not kind or self._holds(kind, operands.strip()))
        self._is_in_condition = False
        if holds is None:
            holds, doubts = not self._guesses >> doubts & 1, doubts + 1
            self.doubts = max(self.doubts, doubts)
        branches.append(_Branch(holds, is_settled, doubts))

    def _holds(self, kind: str, operands: str) -> bool | None:
        if kind.endswith("def"):
            left, right = self._expand(f"$({operands})"), ""
            kind = "ifneq" if kind == "ifdef" else "ifeq"
        elif quoted := _TWO_QUOTED.fullmatch(operands):
            left, right = map(self._expand, quoted.groups())
        elif operands.startswith("("):
            left, right = map(self._expand, _arguments(operands[1:-1], 2))
        else:
            return None
        if UNKNOWN in left + right or ("*" in left + right and left and right):
            return None
        return (left.strip() == right.strip()) == (kind == "ifeq")

    def _statement(self, line: str) -> _Recipe | None:
        word, _, rest = line.partition(" ")
        if _MAKE_ASSIGNMENT.match(line):
            self._assign(line)
            return None
        if word in ("export", ".EXPORT_ALL_VARIABLES:"):
            self._exported += self._expand(rest).split() or [UNKNOWN]
            return None
        if word in ("include", "-include", "sinclude"):
            self._include(self._expand(rest).split())
            return None
        heading, semicolon, command = line.partition(";")
        names, colon, needs = heading.partition(":")
        if not colon:
            self._variables |= ANY_VARIABLE if "$(eval" in line else {}
            return None
        if "=" in needs:
            recipe = _Recipe(assignments=[needs.lstrip()])
        else:
            recipe = _Recipe(needs.lstrip(":"), [command] if semicolon else [])
            recipe.always_runs = needs.strip() == ":"
        for name in self._expand(names).split():
            self._recipes.setdefault(name, []).append(recipe)
        return recipe

    def _assign(self, line: str) -> None:
        if not (assignment := _MAKE_ASSIGNMENT.match(line)):
            return
        name, sign, value = assignment.groups()
        value = value.lstrip()  # make keeps the spaces at its end
        if "export" in line[: assignment.start(1)]:
            self._exported.append(name)
        if line.startswith("override "):
            self._settings.pop(name, None)
        if sign == "?":
            value = self._variables.get(name, value)
        elif sign == "+":
            value = f"{self._variables.get(name, '')} {value}".lstrip()[:MAX_CODE_CHARS]
        elif sign == "!":
            value = UNKNOWN
        elif sign:
            value = self._expand(value).replace("$", "$$")
        self._variables[name] = value

    def _include(self, names: Sequence[str]) -> None:
        for name in names:
            text = self._files.read(name) if self._includes_left > 0 else None
            if text is None:
                self._variables |= ANY_VARIABLE
            elif text:
                self._includes_left -= 1
                self._read(text)

    def _recipes_of(self, name: str) -> list[tuple[_Recipe, str]]:
        """Each with what its `%` stands for."""
        found = [(recipe, "") for recipe in self._recipes.get(name, ())]
        if any(recipe.lines for recipe, _ in found):
            return found
        for pattern in self._patterns:
            start, _, end = pattern.partition("%")
            if name.startswith(start) and name.endswith(end):
                return [*found, (self._recipes[pattern][0], name[len(start) :].removesuffix(end))]
        return found

    def _lines_for(self, goal: str, name: str, level: int) -> Iterator[MakeLine]:
        self._files.check_time()
        if name in self._followed:
            return
        if UNKNOWN in name or level > _MOST_LEVELS or len(self._followed) > _MOST_RECIPES:
            yield MakeLine(goal, UNKNOWN)
            return
        self._followed.add(name)
        outer, recipes = self._variables, self._recipes_of(name)
        self._variables = dict(outer)
        for assignment in (line for recipe, _ in recipes for line in recipe.assignments):
            self._assign(assignment)
        needs = self._needs_of(recipes)
        for needed in needs[: _MOST_RECIPES + 2]:
            yield from self._lines_for(goal, needed, level + 1)
        up_to_date = name if self._is_up_to_date(name, recipes) else ""
        for recipe, stem in recipes:
            first = "".join(self._needs_of([(recipe, stem)])[:1])
            self._variables |= {"@": name, "*": stem, "^": " ".join(needs), "<": first}
            for code in self._own_lines(recipe.lines):
                yield MakeLine(goal, code, self._environment(), up_to_date)
            if recipe.ruled_out:  # behind `exit`, they are weighed as any branch that doesn't run
                yield MakeLine(goal, "\n".join(["exit", *self._own_lines(recipe.ruled_out)]))
        self._variables = outer

    def _needs_of(self, recipes: Sequence[tuple[_Recipe, str]]) -> list[str]:
        lists = (self._expand(recipe.needs).replace("%", stem) for recipe, stem in recipes)
        return " ".join(lists).replace("|", " ").split()

    def _is_up_to_date(self, name: str, recipes: Sequence[tuple[_Recipe, str]]) -> bool:
        if self._phony & {name, UNKNOWN} or any(recipe.always_runs for recipe, _ in recipes):
            return False
        # What follows a `|` has only to be there.
        timed = [(_Recipe(recipe.needs.partition("|")[0]), stem) for recipe, stem in recipes]
        time, needs = self._files.time_of(name), self._needs_of(timed)
        if time is None or any(self._up_to_date.get(each, time + 1) > time for each in needs):
            return False
        self._up_to_date[name] = time
        return True

    def _environment(self) -> tuple[tuple[str, str], ...]:
        """A value that refers to others is left unknown, so that a line costs little."""
        self._files.check_time()
        names = self._exported[:_MOST_EXPORTS]
        if UNKNOWN in self._variables or self._exported[_MOST_EXPORTS:]:
            names.append(UNKNOWN)
        values = (self._settings.get(name, self._variables.get(name, UNKNOWN)) for name in names)
        return tuple(zip(names, (UNKNOWN if "$" in each else each for each in values), strict=True))

    def _own_lines(self, typed: Sequence[str]) -> list[str]:
        typed = [_QUOTED_VARIABLE.sub(self._left_to_shell, line) for line in typed]
        expanded = "\n".join(self._expand(self._without_prefix(line)) for line in typed)
        lines = [line.lstrip("@+- \t") for line in expanded.splitlines()]
        return ["\n".join(lines)] if ".ONESHELL" in self._recipes else list(filter(None, lines))

    def _left_to_shell(self, found: re.Match[str]) -> str:
        """There too, a variable that nothing sets is empty in a test and unknown in a path."""
        is_set = not is_unset(found[1], self._variables, self._settings)
        return found[0] if is_set else f'"$${{{found[1]}}}"'

    def _without_prefix(self, line: str) -> str:
        """A `$(Q)` or `$(SUDO)` that this reading doesn't set must not hide the command."""
        found = _LEADING_VARIABLE.match(line)
        if not found or found[1] in self._variables or found[1] in self._settings:
            return line
        return f"{UNKNOWN}\n" * (UNKNOWN in self._variables) + line[found.end() :]

    def _expand(self, text: str, level: int = 0) -> str:
        if "$" not in text:
            return text
        self._files.check_time()
        parts, size = [], 0
        for literal, name in _references(text):
            parts += [literal, self._value(name, level) if name else ""]
            size += len(parts[-1])
            if size > MAX_CODE_CHARS:
                return UNKNOWN
        return "".join(parts)

    def _value(self, name: str, level: int) -> str:
        self._expansions_left -= 1
        if name == "$":
            return "$"
        if self._expansions_left < 0 or level > _MOST_LEVELS:
            return UNKNOWN
        if name.startswith("call "):
            macro, *values = self._expand(name[5:], level + 1).split(",")
            self._variables |= {str(number): value for number, value in enumerate(values, 1)}
            name = macro.strip()
        elif " " in name:
            return self._result_of(name, level + 1)
        if self._is_in_condition and is_unset(name, self._variables, self._settings):
            return ""
        value = self._settings.get(name, self._variables.get(name, UNKNOWN))
        return self._expand(value, level + 1)

    def _result_of(self, call: str, level: int) -> str:
        function, _, text = call.partition(" ")
        match function:
            case "info" | "warning" | "error":
                return ""
            case "strip":
                return " ".join(self._expand(text, level).split())
            case "shell" if text.strip() == "pwd":
                return self._variables.get("CURDIR", UNKNOWN)
            case "wildcard":
                return " ".join(map(self._if_matched, self._expand(text, level).split()))
            case "filter":
                wanted, words = (self._expand(each, level) for each in _arguments(text, 2))
                return _filtered(wanted, words)
            case "if":
                return self._chosen(text, level)
        return UNKNOWN

    def _if_matched(self, pattern: str) -> str:
        """A missing file is unknown, since a program earlier in the call may make it."""
        self._files.check_time()
        return pattern if self._files.matches_any(pattern) else UNKNOWN

    def _chosen(self, text: str, level: int) -> str:
        condition, then, otherwise = _arguments(text, 3)
        outer, self._is_in_condition = self._is_in_condition, True
        value = self._expand(condition, level).strip()
        self._is_in_condition = outer
        return UNKNOWN if UNKNOWN in value else self._expand(then if value else otherwise, level)


def _filtered(wanted: str, words: str) -> str:
    if not {UNKNOWN, "%", "*"}.isdisjoint(wanted + words):
        return UNKNOWN
    return " ".join(filter(set(wanted.split()).__contains__, words.split()))


def _arguments(text: str, count: int) -> list[str]:
    """Split at the commas outside brackets. Those that are left out are empty."""
    parts: list[str] = []
    start = depth = 0
    for found in re.finditer(r"[,(){}]", text):
        depth += (found[0] in "({") - (found[0] in ")}")
        if found[0] == "," and not depth and len(parts) < count - 1:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:], *[""] * count][:count]


@lru_cache(maxsize=16)
def _logical_lines(text: str) -> Sequence[str]:
    return text.replace("\\\n", " ").split("\n")


def _until_endef(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if line.strip().startswith("endef"):
            return
        yield line


def _references(text: str) -> Iterator[tuple[str, str]]:
    """Each stretch of plain text, with the inside of the `$(…)` that follows it."""
    plain = opened = depth = 0
    for found in _REFERENCE_PART.finditer(text):
        sign = found[0]
        if depth:
            depth += (sign[-1] in "({") - (sign[-1] in ")}")
            if not depth:
                yield text[plain:opened], text[opened + 2 : found.start()]
                plain = found.end()
        elif sign in ("$(", "${"):
            opened, depth = found.start(), 1
        elif sign[0] == "$":
            yield text[plain : found.start()], sign[1]
            plain = found.end()
    yield text[plain:], ""
