"""The shell code that make or just would run for a goal. What a file leaves open is UNKNOWN."""

import re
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
_SHELL_LINE = re.compile(r"#![^\n]{0,200}\b(?:ba|z|da)?sh\b")


@dataclass(slots=True)
class _Recipe:
    needs: str = ""  # as it was written
    lines: list[str] = field(default_factory=list)
    parameters: str = ""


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
        self._settings = settings
        self._read_file = read_file
        self._recipes: dict[str, list[_Recipe]] = {}
        self._followed: set[str] = set()
        self._includes_left = _MOST_INCLUDES
        self._expansions_left = _MOST_EXPANSIONS
        self._read(text)

    def run(self, goals: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each goal with a line of code that it leads to."""
        first = [name for name in self._recipes if name[0] != "." and "%" not in name][:1]
        default = self._expand(self._variables.get(".DEFAULT_GOAL", "")).split() or first
        for goal in goals or default:
            lines = self._lines_for(goal, 0) if self._recipes_of(goal) else [UNKNOWN]
            yield from ((goal, line) for line in lines)

    def _read(self, text: str) -> None:
        recipe: _Recipe | None = None
        for line in self._active(_logical_lines(text)):
            if line.startswith("\t") and recipe:
                recipe.lines.append(line)
            elif statement := line.partition("#")[0].strip():
                recipe = self._statement(statement)

    def _active(self, lines: Sequence[str]) -> Iterator[str]:
        """Without the branches that aren't taken, and with each `define` as a variable."""
        branches: list[tuple[bool | None, bool]] = []  # is this one taken, and was an earlier one
        remaining = iter(lines)
        for line in remaining:
            words = [] if line.startswith("\t") else line.split(maxsplit=2)
            if words[:1] == ["endif"]:
                del branches[-1:]
            elif words[:1] in (["else"], ["ifeq"], ["ifneq"], ["ifdef"], ["ifndef"]):
                self._branch(line.strip(), branches)
            elif branches and branches[-1][0] is False:
                continue
            elif words[:1] == ["define"] and words[1:]:
                self._variables[words[1]] = "\n".join(_until_endef(remaining))
            else:
                yield line

    def _branch(self, line: str, branches: list[tuple[bool | None, bool]]) -> None:
        found = _MAKE_CONDITION.match(line)
        assert found
        is_else, kind, operands = found.groups()
        earlier, is_settled = branches.pop() if is_else and branches else (False, False)
        is_settled |= earlier is True or (bool(branches) and branches[-1][0] is False)
        holds = self._holds(kind, operands.partition("#")[0].strip()) if kind else True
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
        if assignment := _MAKE_ASSIGNMENT.match(line):
            self._assign(*assignment.groups())
            return None
        word, _, rest = line.partition(" ")
        if word in ("include", "-include", "sinclude"):
            self._include(self._expand(rest).split())
            return None
        heading, semicolon, command = line.partition(";")
        names, colon, needs = heading.partition(":")
        if not colon or "=" in needs:
            return None
        recipe = _Recipe(needs.lstrip(":"), [command] if semicolon else [])
        for name in self._expand(names).split():
            self._recipes.setdefault(name, []).append(recipe)
        return recipe

    def _assign(self, name: str, sign: str, value: str) -> None:
        value = value.strip()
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
        for recipe, stem in self._recipes_of(name):
            needs = self._expand(recipe.needs).replace("%", stem).replace("|", " ").split()
            for needed in needs[: _MOST_RECIPES + 2]:
                yield from self._lines_for(needed, level + 1)
            self._variables |= {"@": name, "*": stem, "^": " ".join(needs)}
            self._variables["<"] = "".join(needs[:1])
            expanded = "\n".join(self._expand(line) for line in recipe.lines)
            lines = [line.lstrip("@+- \t") for line in expanded.splitlines()]
            yield from ["\n".join(lines)] if ".ONESHELL" in self._recipes else filter(None, lines)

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
        self._variables: dict[str, str] = {}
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
        remaining = remaining or list(self._recipes)[:1]
        while remaining:
            name = remaining.pop(0)
            yield from ((name, *each) for each in self._code_for(name, remaining, 0))

    def _statement(self, line: str) -> _Recipe:
        if assignment := _JUST_ASSIGNMENT.match(line):
            kind, name, value = assignment.groups()
            if kind == "alias":
                self._aliases[name] = value.strip()
            else:
                self._variables[name] = self._evaluate(value, {})
        elif heading := _JUST_HEADING.match(line):
            self._recipes[heading[1]] = _Recipe(heading[3], parameters=heading[2])
            return self._recipes[heading[1]]
        return _Recipe()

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
            elif term != "+":
                text += (
                    term if term == "/" else values.get(term, self._variables.get(term, UNKNOWN))
                )
        return text
