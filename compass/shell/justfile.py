"""The shell code that just would run for a recipe. What a file leaves open is UNKNOWN."""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from compass.shell.model import ANY_VARIABLE, UNKNOWN, is_unset

_MOST_RECIPES = 200  # followed for one command
_MOST_LEVELS = 20  # of recipes that need others

_VALUE = r"""(?:'[^']*+'|"(?>[^"\\]|\\.)*+"|`[^`]*+`|\([^()]*+\)|[\w-]++)"""
_PARAMETER = re.compile(rf"([*+]?)\$?([\w-]++)(?:=({_VALUE}))?")
_HEADING = re.compile(
    rf"@?([\w-]++)((?>[ \t]++[*+]?\$?[\w-]++(?:={_VALUE})?)*+)[ \t]*+:(?!=)([^#]*)"
)
_ASSIGNMENT = re.compile(r"(?:(alias|export) ++)?([\w-]++)[ \t]*+:=(.*)")
_EXPORTS = re.compile(r"^(?:export|import\??|set ++(?:export|dotenv))\b", re.MULTILINE)
_FROM_ENVIRONMENT = r"""env(?:_var_or_default)?\( *+['"](\w++)['"], *+['"]([^'"\\]*+)['"] *+\)"""
_TERM = re.compile(rf"""(?:env\w*+|justfile_directory)\([^()]*+\)|{_VALUE}|['"`].*|\S""")
_INTERPOLATION = re.compile(r"\{\{([^{}\n]*+)\}\}")
_SYSTEMS = {"linux", "macos", "unix", "windows", "openbsd"}
_THIS_SYSTEM = {"unix", "macos" if sys.platform == "darwin" else "linux"}
_SHELL_LINE = re.compile(r"#![^\n]{0,200}\b(?:ba|z|da)?sh\b")


@dataclass(slots=True)
class _Recipe:
    needs: str = ""  # as it was written
    parameters: str = ""
    lines: list[str] = field(default_factory=list)


class Justfile:
    def __init__(
        self, text: str, folder: str, env: Collection[str], check_time: Callable[[], None]
    ) -> None:
        """`env` has the names that are set in the environment."""
        self._folder = folder
        self._env = env
        self._check_time = check_time
        self._expressions: dict[str, str] = {}
        self._variables: dict[str, str] = {}  # those that are set, or worked out by now
        self._attributes: set[str] = set()  # of the recipe that comes next
        self._default = ""
        self.exported = ANY_VARIABLE if _EXPORTS.search(text) else {}
        self._aliases: dict[str, str] = {}
        self._recipes: dict[str, _Recipe] = {}
        self._followed: set[tuple[str, ...]] = set()
        recipe = _Recipe()
        for line in text.replace("\\\n", " ").split("\n"):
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
        if assignment := _ASSIGNMENT.match(line):
            kind, name, value = assignment.groups()
            if kind == "alias":
                self._aliases[name] = value.strip()
            else:
                self._expressions[name] = value
        elif line.startswith("["):
            self._attributes.update(map(str.strip, line.strip("[] ").split(",")))
        elif heading := _HEADING.match(line):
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
        self._check_time()
        recipe = self._recipes.get(self._aliases.get(name, name))
        if recipe is None or level > _MOST_LEVELS or len(self._followed) > _MOST_RECIPES:
            words.clear()
            yield UNKNOWN, {}
            return
        values = self._arguments(recipe, words)
        if (key := (name, *values.values())) in self._followed:
            return
        self._followed.add(key)
        for needed in _TERM.findall(recipe.needs.replace("&&", " "))[: _MOST_RECIPES + 2]:
            needed, *terms = _TERM.findall(needed.strip("()")) or [""]
            given = [self._evaluate(term, values) for term in terms]
            yield from self._code_for(needed, given, level + 1)
        yield from ((code, values) for code in self._own_code(recipe, values))

    def _arguments(self, recipe: _Recipe, words: list[str]) -> dict[str, str]:
        values: dict[str, str] = {}
        for takes_rest, name, default in _PARAMETER.findall(recipe.parameters):
            count = len(words) if takes_rest else 1
            values[name] = " ".join(words[:count]) if words else self._evaluate(default, values)
            del words[:count]
        return values

    def _own_code(self, recipe: _Recipe, values: Mapping[str, str]) -> list[str]:
        code = "\n".join(recipe.lines)
        if code.count("{{") > _MOST_RECIPES:
            return [UNKNOWN]
        code = _INTERPOLATION.sub(lambda found: self._evaluate(found[1], values), code)
        if code.startswith("#!"):
            return [code if _SHELL_LINE.match(code) else UNKNOWN]
        return [line.lstrip("@-") for line in code.splitlines() if line]

    def _evaluate(self, expression: str, values: Mapping[str, str]) -> str:
        """Strings, names and a few functions, joined by `+` or `/`. Anything else is unknown."""
        self._check_time()
        text = ""
        for term in _TERM.findall(expression):
            if term == "#":
                break
            if term[0] in "(`{" or len(text) > 4096:
                return UNKNOWN
            if term[0] in "'\"":
                text += term[1:-1]
            elif term == "/":
                text += term
            elif "(" in term:
                text += self._result_of(term)
            elif term != "+":
                text += values[term] if term in values else self._variable(term)
        return text

    def _result_of(self, call: str) -> str:
        if call == "justfile_directory()":
            return self._folder
        found = re.fullmatch(_FROM_ENVIRONMENT, call)
        return found[2] if found and is_unset(found[1], self._env, self.exported) else UNKNOWN
