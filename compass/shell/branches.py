"""Following only those branches of a script that its arguments leave open.

`./run.sh test` must not be taken for the `deploy)` branch of the same file.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from tree_sitter import Node

from compass.base.globs import name_matches
from compass.shell.expansion import Expander, Scope
from compass.shell.model import UNKNOWN, Invocation, Script, Unparsable, Word, is_known, is_unset
from compass.shell.syntax import text_of
from compass.shell.walk import Link, Walker, halves_of, later_clauses
from compass.shell.wrappers import InnerScript

Truth = bool | None  # None where only running the script would tell

_MOST_ROUNDS = 20  # of a `while` loop
_VARIABLE = re.compile(r"\$\{?(\w+)")
_SET_IN_PASSING = re.compile(
    r"(?:\$\{(?=\w++:?=)|\(\( *+|\b(?:getopts \S++|printf -v|let) \W?)(\w+)"
)
_JUMPS = ("exit", "return", "break", "continue")
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


class BranchWalker(Walker):
    """A branch that may or may not run counts as taken, and what it assigns as unknown."""

    read_file: Callable[[str], str | None]  # for `source`
    inherited: Collection[str]  # the names in the agent's environment
    _status: Truth = None  # whether the last command succeeded
    _jump = ""  # one of _JUMPS, while statements are being left out for it
    _may_have_jumped = False
    _sourcing: tuple[str, ...] = ()

    def follow(self, command: str, scope: Scope) -> Script:
        self._note_assignments(command)
        return super().follow(command, scope)

    def _note_assignments(self, code: str) -> None:
        """Those that the walk doesn't follow, such as `${NAME:=value}`."""
        self.inherited = {*self.inherited, *_SET_IN_PASSING.findall(code)}

    def _words(self, nodes: Sequence[Node], scope: Scope) -> list[Word]:
        if not nodes or text_of(nodes[0]) not in ("'['", "test"):
            return super()._words(nodes, scope)
        expander = self._in_condition(nodes, scope)
        return [Word(text, self._span(node)) for node in nodes for text in expander.arguments(node)]

    def _in_condition(self, nodes: Sequence[Node], scope: Scope) -> Expander:
        """Here, and never in a path, a variable that nothing sets is empty."""
        known = (self.inherited, scope.exported, [UNKNOWN] if scope.place.host else [])
        names = (name for node in nodes for name in _VARIABLE.findall(text_of(node)))
        values = {
            name: "" if is_unset(name, *known) else UNKNOWN for name in filter(str.isupper, names)
        }
        return Expander(values | scope.variables, lambda node: self._substituted(node, scope))

    def _links(self, node: Node, scope: Scope) -> Iterator[Link]:
        runs: Truth = True
        for link in super()._links(node, scope):
            sign, part, _ = link
            if sign in ("&&", "||"):
                runs = self._status if sign == "&&" else _negated(self._status)
            if self._jump or runs is False:
                continue
            with self._branch(runs, scope):
                self._status = None
                yield link
            if part.parent and part.parent.type == "negated_command":
                self._status = _negated(self._status)

    @contextmanager
    def _branch(self, runs: Truth, scope: Scope) -> Iterator[None]:
        before = scope.variables if runs else dict(scope.variables)
        yield
        if runs:
            return
        self._may_have_jumped |= self._jump not in ("", "exit")
        self._jump, self._status = "", None
        changed = {name for name, _ in before.items() ^ scope.variables.items()}
        scope.variables |= dict.fromkeys(changed - {"PWD"}, UNKNOWN)

    def _statement(self, node: Node, scope: Scope, stdin: str | None) -> str:
        output = UNKNOWN
        match node.type:
            case "if_statement":
                self._if(node, scope, stdin)
            case "case_statement":
                self._case(node, scope, stdin)
            case "while_statement":
                self._while(node, scope, stdin)
            case "for_statement" if _is_over_no_arguments(node, scope):
                pass
            case _:
                output = super()._statement(node, scope, stdin)
        self._end_jump_at(node.type)
        if node.type != "compound_statement":
            self._status = None
        return output

    def _end_jump_at(self, kind: str) -> None:
        if kind == "do_group":
            ends = self._jump == "continue"
        elif kind.endswith(("for_statement", "while_statement")):
            ends = self._jump == "break" or self._may_have_jumped
        else:
            ends = kind in ("subshell", "command_substitution", "process_substitution")
        if ends:
            self._jump = ""

    def _if(self, node: Node, scope: Scope, stdin: str | None) -> None:
        is_open: Truth = True  # whether no earlier clause was taken
        for clause in (node, *later_clauses(node)):
            condition, body = halves_of(clause)
            self._status = True
            self._follow_all(condition, True, scope, stdin)
            holds = self._status
            self._follow_all(body, holds and is_open, scope, stdin)
            if holds:
                return
            is_open = is_open if holds is False else None

    def _case(self, node: Node, scope: Scope, stdin: str | None) -> None:
        value = self._in_condition(node.named_children[:1], scope).text(node.named_children[0])
        is_open: Truth = True
        for item in node.named_children[1:]:
            patterns = item.children_by_field_name("value")
            fits = _fits_any(value, [self._expander(scope).text(each) for each in patterns])
            body = [part for part in item.children if part not in patterns]
            self._follow_all(body, fits and is_open, scope, stdin)
            if fits is False:
                continue
            if item.children[-1].type in (";&", ";;&"):  # it goes on to the next
                value = UNKNOWN
            elif fits:
                return
            is_open = None

    def _while(self, node: Node, scope: Scope, stdin: str | None) -> None:
        *condition, body = node.named_children
        for _ in range(_MOST_ROUNDS):
            before = dict(scope.variables)
            self._follow_all(condition, True, scope, stdin)
            runs = self._status if node.children[0].type == "while" else _negated(self._status)
            self._follow_all([body], runs, scope, stdin)
            if not runs or self._jump or scope.variables == before:
                return

    def _follow_all(
        self, parts: Sequence[Node], runs: Truth, scope: Scope, stdin: str | None
    ) -> None:
        if runs is False or self._jump:
            return
        with self._branch(runs, scope):
            for part in parts:
                if part.is_named:
                    self._visit(part, scope, stdin)

    def _invoke(self, invocation: Invocation, scope: Scope) -> str:
        program, texts = invocation.program, [word.text for word in invocation.words[1:]]
        if program == "shift" and scope.shift("".join(texts) or "1"):
            return ""
        if program in ("source", ".") and texts and self._sourced(texts[0], invocation, scope):
            return UNKNOWN
        output = super()._invoke(invocation, scope)
        if program in _JUMPS:
            self._jump = program
        self._status = _outcome(program, texts, scope)
        return output

    def _sourced(self, name: str, invocation: Invocation, scope: Scope) -> bool:
        path, outer = invocation.place.path(name), self._source
        code = None if invocation.place.host or path in self._sourcing else self.read_file(path)
        if code is None:
            return False
        self._descend()
        self._sourcing += (path,)
        self._note_assignments(code)
        own_name, scope.variables["BASH_SOURCE"] = scope.variables.get("BASH_SOURCE", UNKNOWN), path
        is_followed = False
        with suppress(Unparsable), self._returning():
            inner = InnerScript(code, (), invocation.place, same_shell=True)
            self._inner_script(inner, invocation, scope)
            is_followed = True
        self._source, scope.variables["BASH_SOURCE"] = outer, own_name
        self._depth -= 1
        self._sourcing = self._sourcing[:-1]
        return is_followed

    def _call(self, name: str, invocation: Invocation, scope: Scope) -> str:
        with self._returning():
            return super()._call(name, invocation, scope)

    @contextmanager
    def _returning(self) -> Iterator[None]:
        outer, self._may_have_jumped = self._may_have_jumped, False
        yield
        if self._jump != "exit" or self._may_have_jumped:
            self._jump = ""
        self._may_have_jumped, self._status = outer, None

    def _inner_script(self, inner: InnerScript, wrapper: Invocation, scope: Scope) -> str:
        output = super()._inner_script(inner, wrapper, scope)
        if not inner.same_shell:
            self._jump = ""
        return output


def _negated(truth: Truth) -> Truth:
    return None if truth is None else not truth


def _fits_any(value: str, patterns: Sequence[str]) -> Truth:
    if "*" in patterns:
        return True
    if "*" in value or not all(map(is_known, [value, *patterns])):
        return None
    return any(name_matches(pattern, value) for pattern in patterns)


def _is_over_no_arguments(loop: Node, scope: Scope) -> bool:
    values = [text_of(value).strip('"') for value in loop.children_by_field_name("value")]
    return values in ([], ["$@"], ["$*"], ["${@}"]) and scope.variables.get("#") == "0"


def _outcome(program: str, texts: list[str], scope: Scope) -> Truth:
    if program in ("[", "test"):
        return _test(texts[:-1] if program == "[" else texts)
    if program == "getopts":
        first = scope.variables.get("1", UNKNOWN)
        return None if first.startswith(("-", UNKNOWN)) else False
    return {"true": True, ":": True, "false": False}.get(program)


def _test(texts: list[str]) -> Truth:
    match texts:
        case "!", *rest:
            return _negated(_test(rest[:3]) if len(rest) <= 3 else None)
        case [] | [_] if is_known("".join(texts)):  # an empty, unquoted variable leaves no word
            return any(texts)
        case "-z" | "-n" as sign, text if is_known(text):
            return bool(text) == (sign == "-n")
        case *left, "=" | "==" | "!=" as sign, right if len(left) < 2:
            fits = _fits_any("".join(left), [right])
            return _negated(fits) if sign == "!=" else fits
        case left, sign, right if sign in _COMPARISONS:
            return _compared(left, sign, right)
    return None


def _compared(left: str, sign: str, right: str) -> Truth:
    try:
        return _COMPARISONS[sign](int(left), int(right))
    except ValueError:
        return None
