"""Finds Compass's regular expressions that aren't linear, or that a supported Python gets wrong.

    python scripts/check_patterns.py

Each pattern is run by a small backtracking matcher that counts its steps, on repetitive texts that
are made from the pattern itself. No clock is read, so the result is the same on every machine.
Users' own patterns aren't checked here: they run under a deadline. A pattern that is passed on
counts as searched for, unless its line ends in `# anchored`: it is only ever tried at one place.
"""

import ast
import importlib
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from re import _compiler, _parser
from types import ModuleType
from typing import Any, Literal, NamedTuple
from unittest import mock

import compass

ROOT = Path(compass.__file__).resolve().parents[1]
Use = Literal["match", "fullmatch", "search", "scan"]
USES: dict[str, Use] = {
    "match": "match",
    "fullmatch": "fullmatch",
    "search": "search",
    **dict.fromkeys(("finditer", "findall", "sub", "subn", "split"), "scan"),
}
REPEATS = 12  # of a text's repeated part; it is then tried with twice and three times as many
# A counted repeat is linear, but looks quadratic below its count. So counts are cut to this.
MOST_COUNTED = 3
MOST_STEPS = 300_000
ENDING = "\0\n\0"  # few patterns accept it, so they try all that they can first
CHARACTERS = ("LITERAL", "NOT_LITERAL", "IN", "ANY")

Node = tuple[Any, Any]
Step = Callable[[int], int | None]  # from a place in the text to where the whole match ends


class Found(NamedTuple):
    place: str
    source: str
    flags: int
    use: Use


class TooManySteps(Exception):
    pass


class Matcher:
    """Backtracks as `re` does."""

    def __init__(self, source: str, flags: int, use: Use) -> None:
        self.tree = _parser.parse(source, flags)
        self.flags = self.tree.state.flags
        self._use = use
        self._text, self._steps = "", 0
        self._groups: dict[int, str] = {}
        self._start = self._sequence(self.tree, self.flags, self._finish)

    def steps(self, text: str) -> int:
        self._text, self._steps = text, 0
        at = 0
        while at <= len(text):
            end = self._start(at)
            if self._use.endswith("match") or (end is not None and self._use == "search"):
                break
            at = max(end or 0, at + 1)
        return self._steps

    def _finish(self, at: int) -> int | None:
        return None if self._use == "fullmatch" and at < len(self._text) else at

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise TooManySteps

    def _sequence(self, nodes: Sequence[Node], flags: int, then: Step) -> Step:
        for node in reversed(list(nodes)):
            then = self._node(node, flags, then)
        return then

    def _node(self, node: Node, flags: int, then: Step) -> Step:
        kind, value = node[0].name, node[1]
        if kind == "BRANCH":
            return _first_of([self._sequence(each, flags, then) for each in value[1]])
        if kind == "SUBPATTERN":
            return self._group(value[0], value[3], (flags | value[1]) & ~value[2], then)
        if kind == "ATOMIC_GROUP":
            return _atomic(self._sequence(value, flags, _stop), then)
        if kind == "POSSESSIVE_REPEAT":
            return _atomic(self._repeat(*value, flags, _stop, is_greedy=True), then)
        if kind.endswith("REPEAT"):
            return self._repeat(*value, flags, then, is_greedy=kind == "MAX_REPEAT")
        if kind.startswith("ASSERT") and value[0] > 0:
            ahead, is_wanted = self._sequence(value[1], flags, _stop), kind == "ASSERT"
            return lambda at: then(at) if (ahead(at) is not None) == is_wanted else None
        if kind == "GROUPREF":
            return self._same_as(value, then)
        return self._fixed(node, flags, then)

    def _fixed(self, node: Node, flags: int, then: Step) -> Step:
        """A character, an edge or a look behind, which `re` itself can test in one step."""
        test = compiled(node, flags).match

        def step(at: int) -> int | None:
            self._count(1)
            found = test(self._text, at)
            return then(found.end()) if found else None

        return step

    def _group(self, number: int | None, nodes: Sequence[Node], flags: int, then: Step) -> Step:
        if number is None:
            return self._sequence(nodes, flags, then)
        starts: list[int] = []

        def close(at: int) -> int | None:
            self._groups[number] = self._text[starts[-1] : at]
            return then(at)

        inside = self._sequence(nodes, flags, close)

        def step(at: int) -> int | None:
            starts.append(at)
            end = inside(at)
            starts.pop()
            return end

        return step

    def _same_as(self, number: int, then: Step) -> Step:
        def step(at: int) -> int | None:
            wanted = self._groups.get(number, "")
            self._count(1)
            return then(at + len(wanted)) if self._text.startswith(wanted, at) else None

        return step

    def _repeat(
        self, least: int, most: int, nodes: Sequence[Node], flags: int, then: Step, is_greedy: bool
    ) -> Step:
        least = min(least, MOST_COUNTED)
        most = most if most == _parser.MAXREPEAT else min(most, MOST_COUNTED)
        rounds: list[tuple[int, int]] = []  # how many were done before each, and where it began

        def after_round(at: int) -> int | None:
            done, start = rounds.pop()
            end = step(at, done + 1) if at > start or done < least else then(at)
            rounds.append((done, start))
            return end

        inside = self._sequence(nodes, flags, after_round)

        def again(at: int, done: int) -> int | None:
            if done >= most:
                return None
            rounds.append((done, at))
            end = inside(at)
            rounds.pop()
            return end

        def step(at: int, done: int = 0) -> int | None:
            if done < least:
                return again(at, done)
            end = again(at, done) if is_greedy else then(at)
            if end is not None:
                return end
            return then(at) if is_greedy else again(at, done)

        return step


def _stop(at: int) -> int:
    return at


def _first_of(choices: Sequence[Step]) -> Step:
    def step(at: int) -> int | None:
        for choice in choices:
            if (end := choice(at)) is not None:
                return end
        return None

    return step


def _atomic(inside: Step, then: Step) -> Step:
    return lambda at: None if (end := inside(at)) is None else then(end)


def compiled(node: Node, flags: int) -> re.Pattern[str]:
    state = _parser.State()
    state.flags = flags
    return _compiler.compile(_parser.SubPattern(state, [node]), flags)


class Texts:
    """Repetitive texts that lead a pattern into each of its open-ended repeats."""

    def __init__(self, matcher: Matcher, source: str) -> None:
        self._matcher = matcher
        self._letters = list(dict.fromkeys(" a\n0A" + "".join(sorted(set(source))) + "é中"))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each is a start, and a part to repeat after it."""
        texts: dict[tuple[str, str], None] = {}
        for way, body in self._repeats(self._matcher.tree, ()):
            cuts = {0, *range(max(len(way) - 4, 0), len(way) + 1)}
            for cut in cuts:
                start, rest = "".join(way[:cut]), "".join(way[cut:])
                parts = [rest, *(rest + each for each in self._samples(body))]
                texts |= {(start, part): None for part in parts if part}
                texts[start, f"{parts[-1]} "] = None
        return iter(texts)

    def _repeats(
        self, nodes: Sequence[Node], way: tuple[str, ...]
    ) -> Iterator[tuple[tuple[str, ...], Sequence[Node]]]:
        for node in nodes:
            kind, value = node[0].name, node[1]
            if kind.endswith("REPEAT") and value[1] == _parser.MAXREPEAT:
                yield way, value[2]
            for inner in _insides(node):
                yield from self._repeats(inner, way)
            way = (*way, *filter(None, [self._shortest(node)]))

    def _shortest(self, node: Node) -> str:
        kind, value = node[0].name, node[1]
        if kind.endswith("REPEAT"):
            return "".join(map(self._shortest, value[2])) * min(value[0], MOST_COUNTED)
        if kind == "AT":
            is_line = value.name == "AT_BEGINNING" and self._matcher.flags & re.MULTILINE
            return "\n" if is_line else ""
        if kind.startswith(("ASSERT", "GROUPREF")):
            return ""
        if insides := _insides(node):
            return "".join(map(self._shortest, insides[0]))
        return "".join(self._characters(node)[:1])

    def _samples(self, nodes: Sequence[Node]) -> list[str]:
        """The shortest text that these match, with each node in turn given its other forms."""
        shortest = [self._shortest(node) for node in nodes]
        samples = (
            "".join([*shortest[:at], form, *shortest[at + 1 :]])
            for at, node in enumerate(nodes)
            for form in self._forms(node)
        )
        return list(dict.fromkeys(filter(None, samples)))

    def _forms(self, node: Node) -> list[str]:
        if node[0].name.startswith(("AT", "ASSERT", "GROUPREF")) and node[0].name != "ATOMIC_GROUP":
            return []
        if insides := _insides(node):
            return [sample for inner in insides for sample in self._samples(inner)]
        return self._characters(node)

    def _characters(self, node: Node) -> list[str]:
        """One of each sort that the pattern tells apart."""
        if node[0].name == "LITERAL":
            return [chr(node[1])]
        test = compiled(node, self._matcher.flags).match
        return [letter for letter in self._distinct() if test(letter)]

    @cache  # noqa: B019
    def _distinct(self) -> list[str]:
        leaves = {repr(node): node for node in _leaves(self._matcher.tree)}.values()
        # Letters that only spell a word would multiply the texts, and add nothing.
        sets = (n for n in leaves if n[0].name != "LITERAL" or not chr(n[1]).isalpha())
        tests = [compiled(node, self._matcher.flags).match for node in sets]
        sorts: dict[tuple[bool, ...], str] = {}
        for letter in self._letters:
            sorts.setdefault((letter.isalnum(), *(bool(test(letter)) for test in tests)), letter)
        return list(sorts.values())


def _insides(node: Node) -> list[Sequence[Node]]:
    kind, value = node[0].name, node[1]
    if kind == "BRANCH":
        return list(value[1])
    if kind == "ATOMIC_GROUP":
        return [value]
    has_body = kind.endswith("REPEAT") or kind == "SUBPATTERN" or kind.startswith("ASSERT")
    return [value[-1]] if has_body else []


def _leaves(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        if node[0].name in CHARACTERS:
            yield node
        for inner in _insides(node):
            yield from _leaves(inner)


def slow_text(source: str, flags: int = 0, use: Use = "scan") -> str | None:
    """Describes a text on which the pattern isn't linear, if there is one."""
    matcher = Matcher(source, flags, use)
    for start, part in Texts(matcher, source):
        shown = f"{start!r} + {part!r} * n" if start else f"{part!r} * n"
        try:
            one, two, three = (
                matcher.steps(start + part * REPEATS * n + ENDING) for n in (1, 2, 3)
            )
        except TooManySteps:
            return f"worse than quadratic on {shown}"
        if (three - two) - (two - one) >= REPEATS**2 / 4:
            return f"quadratic or worse on {shown}"
    return None


def is_mismatched(source: str, flags: int = 0) -> bool:
    """Before Python 3.11.5, `(?:ab)*+` keeps the text of a failed round. `(?>ab)*+` does not."""

    def has_loose_repeat(nodes: Sequence[Node]) -> bool:
        for node in nodes:
            if node[0].name == "POSSESSIVE_REPEAT":
                first, *rest = node[1][2]
                if rest or first[0].name not in (*CHARACTERS, "ATOMIC_GROUP"):
                    return True
            if any(map(has_loose_repeat, _insides(node))):
                return True
        return False

    return has_loose_repeat(_parser.parse(source, flags))


def patterns_in_compass() -> list[Found]:
    """Those that are compiled as modules and tables load, and those written inside functions."""
    compiled_at: list[tuple[str, int, re.Pattern[str]]] = []
    real_compile = re.compile

    def record(pattern: Any, flags: int = 0) -> re.Pattern[str]:
        caller = sys._getframe(1)
        compiled_at.append(
            (caller.f_code.co_filename, caller.f_lineno, real_compile(pattern, flags))
        )
        return compiled_at[-1][2]

    with mock.patch.object(re, "compile", record):
        names = (each.name for each in pkgutil.walk_packages(compass.__path__, "compass."))
        modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    found: list[Found] = []
    for module in modules:
        own = [(line, pattern) for file, line, pattern in compiled_at if file == module.__file__]
        found += _patterns_in(module, own)
    return list(dict.fromkeys(found))


def _patterns_in(module: ModuleType, own: list[tuple[int, re.Pattern[str]]]) -> Iterator[Found]:
    path = Path(module.__file__ or "").resolve()
    code = path.read_text(encoding="utf-8")
    tree, file = ast.parse(code), path.relative_to(ROOT)
    for line, pattern in own:
        names = [name for name, each in vars(module).items() if each is pattern]
        is_anchored = code.splitlines()[line - 1].endswith("# anchored")
        for use in ("match",) if is_anchored else _uses(tree, names):
            yield Found(f"{file}:{line}", _as_text(pattern.pattern), pattern.flags, use)
    yield from _written_in_calls(module, tree, str(file), loaded={line for line, _ in own})


def _written_in_calls(
    module: ModuleType, tree: ast.Module, file: str, loaded: set[int]
) -> Iterator[Found]:
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        owner, _, method = ast.unparse(call.func).partition(".")
        if owner != "re" or method not in (*USES, "compile") or call.lineno in loaded:
            continue
        others = (_value(each, module) for each in (*call.args[1:], *call.keywords))
        flags = sum(each for each in others if isinstance(each, re.RegexFlag))
        source = _as_text(_value(call.args[0], module))
        yield Found(f"{file}:{call.lineno}", source, flags, USES.get(method, "scan"))


def _as_text(source: str | bytes) -> str:
    return source.decode("latin-1") if isinstance(source, bytes) else source


def _uses(tree: ast.Module, names: list[str]) -> set[Use]:
    """A pattern that has no private name, or is passed on, may be used in the costliest way."""
    if len(names) != 1 or not names[0].startswith("_"):
        return {"scan"}
    nodes = list(ast.walk(tree))
    named = [node for node in nodes if isinstance(node, ast.Name) and node.id == names[0]]
    methods = [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.value in named]
    if len(methods) < len(named) - 1:
        return {"scan"}
    return {USES[method] for method in methods if method in USES}


def _value(node: ast.expr | ast.keyword, module: ModuleType) -> Any:
    """What is only known inside a function stands as a plain word."""
    if isinstance(node, ast.keyword | ast.FormattedValue):
        return _value(node.value, module)
    if isinstance(node, ast.JoinedStr):
        return "".join(str(_value(part, module)) for part in node.values)
    if any(isinstance(each, ast.Call) for each in ast.walk(node)):
        return "word"
    try:
        return eval(ast.unparse(node), dict(vars(module)))
    except (NameError, AttributeError, TypeError):
        return "word"


def main() -> int:
    sys.setrecursionlimit(50_000)
    patterns = patterns_in_compass()
    faults = 0
    for place, source, flags, use in patterns:
        if is_mismatched(source, flags):
            fault = "a group that repeats possessively must be atomic, as in (?>ab)*+"
        else:
            fault = slow_text(source, flags, use)
        if fault:
            print(f"{place}: {fault}\n    {use} {source[:200]!r}")
            faults += 1
    print(f"{len(patterns)} patterns checked, {faults} at fault")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
