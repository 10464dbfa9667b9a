"""The shell code that make or just would run for a goal. What a file leaves open is UNKNOWN."""

import re
import sys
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
_MAKE_ASSIGNMENT = re.compile(r"(?:(?:export|override) ++)*+([\w.-]++)[ \t]*+([:?+!]{0,2})=(.*)")
_MAKE_CONDITION = re.compile(r"(else\b)?[ \t]*+(?:(ifn?(?:eq|def))\b(.*))?")
_LEADING_VARIABLE = re.compile(r"[@+\s-]*+\$[({](\w++)[)}](?!/)")

_JUST_VALUE = r"""(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`|\([^()]*+\)|[\w-]++)"""
_JUST_PARAMETER = re.compile(rf"([*+]?)\$?([\w-]++)(?:=({_JUST_VALUE}))?")
_JUST_HEADING = re.compile(
    rf"@?([\w-]++)((?:[ \t]++[*+]?\$?[\w-]++(?:={_JUST_VALUE})?)*+)[ \t]*+:(?!=)([^#]*)"
)
_JUST_ASSIGNMENT = re.compile(r"(?:(alias|export) ++)?([\w-]++)[ \t]*+:=(.*)")
_JUST_EXPORTS = re.compile(r"^(?:export|import\??|set ++(?:export|dotenv))\b", re.MULTILINE)
_JUST_TERM = re.compile(rf"""{_JUST_VALUE}|['"`].*|\S""")
_JUST_INTERPOLATION = re.compile(r"\{\{([^{}\n]*+)\}\}")
_SYSTEMS = {"linux", "macos", "unix", "windows", "openbsd"}
_THIS_SYSTEM = {"unix", "macos" if sys.platform == "darwin" else "linux"}
_SHELL_LINE = re.compile(r"#![^\n]{0,200}\b(?:ba|z|da)?sh\b")


@dataclass(slots=True)
class _Recipe:
    needs: str = ""  # as it was written
    lines: list[str] = field(default_factory=list)
    parameters: str = ""
    assignments: list[str] = field(default_factory=list)  # make's, for it and what it needs


class MakeFiles(NamedTuple):
    read: Callable[[str], str | None]  # empty for a file that is missing
    time_of: Callable[[str], int | None]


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
) -> list[MakeLine]:
    """A file with conditions that can't be told is read each way, and all its lines count."""
    files = files._replace(read=cache(files.read))
    lines: list[MakeLine] = []
    guesses = doubts = 0
    while guesses < 2 ** min(doubts, _MOST_DOUBTS):
        makefile, seen = _Makefile(text, env, settings, files, guesses), set(lines)
        lines += (line for line in makefile.run(goals) if line not in seen)
        guesses, doubts = guesses + 1, max(doubts, makefile.doubts)
    return lines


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
        self._read(text)
        self._phony = self._needs_of(self._recipes_of(".PHONY"))

    def run(self, goals: Sequence[str]) -> Iterator[MakeLine]:
        default = self._expand(self._variables.get(".DEFAULT_GOAL", "")).split()
        for goal in goals or default or self._first_goal():
            is_found = self._recipes_of(goal)
            yield from self._lines_for(goal, goal, 0) if is_found else [MakeLine(goal, UNKNOWN)]

    def _first_goal(self) -> list[str]:
        for name, recipes in self._recipes.items():
            only_assigns = all(recipe.assignments for recipe in recipes)
            if not (only_assigns or name.startswith(".") or "%" in name):
                return [name]
        return []

    def _read(self, text: str) -> None:
        recipe: _Recipe | None = None
        for line in self._active(_logical_lines(text)):
            if line.startswith(self._prefix) and recipe:
                recipe.lines.append(line[1:])
            elif statement := line.partition("#")[0].lstrip():
                recipe = self._statement(statement)

    @property
    def _prefix(self) -> str:
        return self._variables.get(".RECIPEPREFIX", "")[:1] or "\t"

    def _active(self, lines: Sequence[str]) -> Iterator[str]:
        """Without the branches that aren't taken, and with each `define` as a variable."""
        branches: list[_Branch] = []
        remaining = iter(lines)
        for line in remaining:
            words = [] if line.startswith(self._prefix) else line.split(maxsplit=2)
            if words[:1] == ["endif"]:
                del branches[-1:]
            elif words[:1] in (["else"], ["ifeq"], ["ifneq"], ["ifdef"], ["ifndef"]):
                self._branch(line.strip(), branches)
            elif branches and not branches[-1].is_taken:
                continue
            elif words[:1] == ["define"] and words[1:]:
                self._variables[words[1]] = "\n".join(_until_endef(remaining))
            else:
                yield line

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
        holds = not is_settled and (not kind or self._holds(kind, operands.split("#")[0].strip()))
        self._is_in_condition = False
        if holds is None:
            holds, doubts = not self._guesses >> doubts & 1, doubts + 1
            self.doubts = max(self.doubts, doubts)
        branches.append(_Branch(holds, is_settled, doubts))

    def _holds(self, kind: str, operands: str) -> bool | None:
        if kind.endswith("def"):
            left, right = self._expand(f"$({operands})"), ""
            kind = "ifneq" if kind == "ifdef" else "ifeq"
        else:
            left, _, right = self._expand(operands[1:-1]).partition(",")
        if UNKNOWN in left + right or operands.startswith(("'", '"')):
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
        for pattern, recipes in self._recipes.items():
            start, percent, end = pattern.partition("%")
            if percent and (start or end) and name.startswith(start) and name.endswith(end):
                return [*found, (recipes[0], name[len(start) :].removesuffix(end))]
        return found

    def _lines_for(self, goal: str, name: str, level: int) -> Iterator[MakeLine]:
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
        up_to_date = name if self._is_up_to_date(name, needs) else ""
        for recipe, stem in recipes:
            first = "".join(self._needs_of([(recipe, stem)])[:1])
            self._variables |= {"@": name, "*": stem, "^": " ".join(needs), "<": first}
            for code in self._own_lines(recipe):
                yield MakeLine(goal, code, self._environment(), up_to_date)
        self._variables = outer

    def _needs_of(self, recipes: Sequence[tuple[_Recipe, str]]) -> list[str]:
        lists = (self._expand(recipe.needs).replace("%", stem) for recipe, stem in recipes)
        return " ".join(lists).replace("|", " ").split()

    def _is_up_to_date(self, name: str, needs: Sequence[str]) -> bool:
        time = None if name in self._phony else self._files.time_of(name)
        if time is None or any(self._up_to_date.get(each, time + 1) > time for each in needs):
            return False
        self._up_to_date[name] = time
        return True

    def _environment(self) -> tuple[tuple[str, str], ...]:
        """A value that refers to others is left unknown, so that a line costs little."""
        names = self._exported[:_MOST_EXPORTS]
        if UNKNOWN in self._variables or self._exported[_MOST_EXPORTS:]:
            names.append(UNKNOWN)
        values = (self._settings.get(name, self._variables.get(name, UNKNOWN)) for name in names)
        return tuple(zip(names, (UNKNOWN if "$" in each else each for each in values), strict=True))

    def _own_lines(self, recipe: _Recipe) -> list[str]:
        expanded = "\n".join(self._expand(self._without_prefix(line)) for line in recipe.lines)
        lines = [line.lstrip("@+- \t") for line in expanded.splitlines()]
        return ["\n".join(lines)] if ".ONESHELL" in self._recipes else list(filter(None, lines))

    def _without_prefix(self, line: str) -> str:
        """A `$(Q)` or `$(SUDO)` that this reading doesn't set must not hide the command."""
        found = _LEADING_VARIABLE.match(line)
        if not found or found[1] in self._variables or found[1] in self._settings:
            return line
        return f"{UNKNOWN}\n" * (UNKNOWN in self._variables) + line[found.end() :]

    def _expand(self, text: str, level: int = 0) -> str:
        if "$" not in text:
            return text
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
        elif name.startswith("strip "):
            return " ".join(self._expand(name[6:], level + 1).split())
        elif name.startswith(("info ", "warning ", "error ")):
            return ""
        if self._is_in_condition and is_unset(name, self._variables, self._settings):
            return ""
        value = self._settings.get(name, self._variables.get(name, UNKNOWN))
        return self._expand(value, level + 1)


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


class Justfile:
    def __init__(self, text: str) -> None:
        self._expressions: dict[str, str] = {}
        self._variables: dict[str, str] = {}  # those that are set, or worked out by now
        self._attributes: set[str] = set()  # of the recipe that comes next
        self._default = ""
        self.exported = ANY_VARIABLE if _JUST_EXPORTS.search(text) else {}
        self._aliases: dict[str, str] = {}
        self._recipes: dict[str, _Recipe] = {}
        self._followed: set[tuple[str, ...]] = set()
        recipe = _Recipe()
        for line in _logical_lines(text):
            if line.startswith((" ", "\t")):
                recipe.lines.append(line.strip())
            elif line.strip():
                recipe = self._statement(line)

    def run(self, words: Sequence[str]) -> Iterator[tuple[str, str, Mapping[str, str]]]:
        """Each recipe that the words name, with code that it leads to and its parameters."""
        remaining = list(words)
        while remaining and "=" in remaining[0]:
            name, _, self._variables[name] = remaining.pop(0).partition("=")
        remaining = remaining or [self._default]
        while remaining:
            name = remaining.pop(0)
            yield from ((name, *each) for each in self._code_for(name, remaining, 0))

    def _statement(self, line: str) -> _Recipe:
        if assignment := _JUST_ASSIGNMENT.match(line):
            kind, name, value = assignment.groups()
            if kind == "alias":
                self._aliases[name] = value.strip()
            else:
                self._expressions[name] = value
        elif line.startswith("["):
            self._attributes.update(map(str.strip, line.strip("[] ").split(",")))
        elif heading := _JUST_HEADING.match(line):
            return self._new_recipe(heading[1], _Recipe(heading[3], parameters=heading[2]))
        return _Recipe()

    def _new_recipe(self, name: str, recipe: _Recipe) -> _Recipe:
        attributes, self._attributes = self._attributes, set()
        if attributes & _SYSTEMS and not attributes & _THIS_SYSTEM:
            return recipe
        if "default" in attributes or not self._recipes:
            self._default = name
        self._recipes[name] = recipe
        return recipe

    def _variable(self, name: str) -> str:
        if name not in self._variables:
            self._variables[name] = UNKNOWN  # so that a loop of them ends
            if name in self._expressions and len(self._variables) <= _MOST_RECIPES:
                self._variables[name] = self._evaluate(self._expressions[name], {})
        return self._variables[name]

    def _code_for(
        self, name: str, words: list[str], level: int
    ) -> Iterator[tuple[str, Mapping[str, str]]]:
        """The recipe takes its arguments out of `words`."""
        recipe = self._recipes.get(self._aliases.get(name, name))
        if recipe is None or level > _MOST_LEVELS or len(self._followed) > _MOST_RECIPES:
            words.clear()
            yield UNKNOWN, {}
            return
        values = self._arguments(recipe, words)
        if (key := (name, *values.values())) in self._followed:
            return
        self._followed.add(key)
        for needed in _JUST_TERM.findall(recipe.needs.replace("&&", " "))[: _MOST_RECIPES + 2]:
            needed, *terms = _JUST_TERM.findall(needed.strip("()")) or [""]
            given = [self._evaluate(term, values) for term in terms]
            yield from self._code_for(needed, given, level + 1)
        yield from ((code, values) for code in self._own_code(recipe, values))

    def _arguments(self, recipe: _Recipe, words: list[str]) -> dict[str, str]:
        values: dict[str, str] = {}
        for takes_rest, name, default in _JUST_PARAMETER.findall(recipe.parameters):
            count = len(words) if takes_rest else 1
            values[name] = " ".join(words[:count]) if words else self._evaluate(default, values)
            del words[:count]
        return values

    def _own_code(self, recipe: _Recipe, values: Mapping[str, str]) -> list[str]:
        code = "\n".join(recipe.lines)
        if code.count("{{") > _MOST_RECIPES:
            return [UNKNOWN]
        code = _JUST_INTERPOLATION.sub(lambda found: self._evaluate(found[1], values), code)
        if code.startswith("#!"):
            return [code if _SHELL_LINE.match(code) else UNKNOWN]
        return [line.lstrip("@-") for line in code.splitlines() if line]

    def _evaluate(self, expression: str, values: Mapping[str, str]) -> str:
        """Strings and names, joined by `+` or `/`. Anything else is unknown."""
        text = ""
        for term in _JUST_TERM.findall(expression):
            if term == "#":
                break
            if term[0] in "(`{" or len(text) > 4096:
                return UNKNOWN
            if term[0] in "'\"":
                text += term[1:-1]
            elif term == "/":
                text += term
            elif term != "+":
                text += values[term] if term in values else self._variable(term)
        return text
