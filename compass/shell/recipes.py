"""The shell code that make or just would run for a goal. What a file leaves open is UNKNOWN."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from compass.shell.model import MAX_CODE_CHARS, UNKNOWN

_MOST_RECIPES = 200  # followed for one command
_MOST_INCLUDES = 10
_MOST_EXPANSIONS = 5_000
_MOST_LEVELS = 20  # of variables within variables, or of prerequisites

_MAKES_OWN = {"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "c++", "AR": "ar"}
_REFERENCE_PART = re.compile(r"\$[({]|\$.|[(){}]", re.DOTALL)
_MAKE_ASSIGNMENT = re.compile(r"(?:(?:export|override) ++)*+([\w.-]++)[ \t]*+([:?+!]{0,2})=(.*)")
_MAKE_CONDITION = re.compile(r"(else\b)?[ \t]*+(?:(ifn?(?:eq|def))\b(.*))?")

_JUST_VALUE = r"""(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`|\([^()]*+\)|[\w-]++)"""
_JUST_PARAMETER = re.compile(rf"([*+]?)\$?([\w-]++)(?:=({_JUST_VALUE}))?")
_JUST_HEADING = re.compile(
    rf"@?([\w-]++)((?:[ \t]++[*+]?\$?[\w-]++(?:={_JUST_VALUE})?)*+)[ \t]*+:(?!=)([^#]*)"
)
_JUST_ASSIGNMENT = re.compile(r"(?:(alias|export) ++)?([\w-]++)[ \t]*+:=(.*)")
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


class Makefile:
    """Every prerequisite counts as out of date, and a condition that can't be told as met."""

    def __init__(
        self,
        text: str,
        env: Mapping[str, str],
        settings: Mapping[str, str],
        read_file: Callable[[str], str | None],
    ) -> None:
        """`settings` are those of the command line, which outrank the file's."""
        self._variables = {**_MAKES_OWN, **env}
        self._settings = dict(settings)
        self._is_in_doubt = False  # whether the line at hand lies in a branch that may not be taken
        self._read_file = read_file
        self._recipes: dict[str, list[_Recipe]] = {}
        self._followed: set[str] = set()
        self._includes_left = _MOST_INCLUDES
        self._expansions_left = _MOST_EXPANSIONS
        self._read(text)
        self._is_in_doubt = False

    def run(self, goals: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each goal with a line of code that it leads to."""
        default = self._expand(self._variables.get(".DEFAULT_GOAL", "")).split()
        for goal in goals or default or self._first_goal():
            lines = self._lines_for(goal, 0) if self._recipes_of(goal) else [UNKNOWN]
            yield from ((goal, line) for line in lines)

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
        branches: list[tuple[bool | None, bool]] = []  # is this one taken, and was an earlier one
        remaining = iter(lines)
        for line in remaining:
            words = [] if line.startswith(self._prefix) else line.split(maxsplit=2)
            if words[:1] == ["endif"]:
                del branches[-1:]
            elif words[:1] in (["else"], ["ifeq"], ["ifneq"], ["ifdef"], ["ifndef"]):
                self._branch(line.strip(), branches)
            elif branches and branches[-1][0] is False:
                continue
            elif words[:1] == ["define"] and words[1:]:
                self._variables[words[1]] = "\n".join(_until_endef(remaining))
            else:
                self._is_in_doubt = any(
                    is_taken is None for is_taken, _ in branches[-_MOST_LEVELS:]
                )
                yield line

    def _branch(self, line: str, branches: list[tuple[bool | None, bool]]) -> None:
        found = _MAKE_CONDITION.match(line)
        assert found
        is_else, kind, operands = found.groups()
        earlier, is_settled = branches.pop() if is_else and branches else (False, False)
        is_settled |= earlier is True or (bool(branches) and branches[-1][0] is False)
        holds = self._holds(kind, operands.partition("#")[0].strip()) if kind else True
        holds = None if holds and earlier is None else holds
        branches.append((False if is_settled else holds, is_settled))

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
        if _MAKE_ASSIGNMENT.match(line):
            self._assign(line)
            return None
        word, _, rest = line.partition(" ")
        if word in ("include", "-include", "sinclude"):
            self._include(self._expand(rest).split())
            return None
        heading, semicolon, command = line.partition(";")
        names, colon, needs = heading.partition(":")
        if not colon:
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
        is_contested = sign != "+" and self._variables.get(name, value) != value
        self._variables[name] = UNKNOWN if self._is_in_doubt and is_contested else value

    def _include(self, names: Sequence[str]) -> None:
        for name in names:
            if self._includes_left > 0 and (text := self._read_file(name)):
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

    def _lines_for(self, name: str, level: int) -> Iterator[str]:
        if name in self._followed:
            return
        if UNKNOWN in name or level > _MOST_LEVELS or len(self._followed) > _MOST_RECIPES:
            yield UNKNOWN
            return
        self._followed.add(name)
        outer, recipes = self._variables, self._recipes_of(name)
        self._variables = dict(outer)
        for assignment in (line for recipe, _ in recipes for line in recipe.assignments):
            self._assign(assignment)
        for recipe, stem in recipes:
            needs = self._expand(recipe.needs).replace("%", stem).replace("|", " ").split()
            for needed in needs[: _MOST_RECIPES + 2]:
                yield from self._lines_for(needed, level + 1)
            self._variables |= {"@": name, "*": stem, "^": " ".join(needs), "<": "".join(needs[:1])}
            yield from self._own_lines(recipe)
        self._variables = outer

    def _own_lines(self, recipe: _Recipe) -> list[str]:
        expanded = "\n".join(map(self._expand, recipe.lines))
        lines = [line.lstrip("@+- \t") for line in expanded.splitlines()]
        return ["\n".join(lines)] if ".ONESHELL" in self._recipes else list(filter(None, lines))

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
        elif name.startswith(("info ", "warning ", "error ")):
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
