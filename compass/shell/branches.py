"""Following only those branches of a script that its arguments leave open.

`./run.sh test` must not be taken for the `deploy)` branch of the same file.
"""

import getopt
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from tree_sitter import Node

from compass.base.globs import is_pattern
from compass.shell.conditions import Truth, both, fits_any, negated, outcome_of_test
from compass.shell.expansion import BREAK, Expander, Scope
from compass.shell.model import UNKNOWN, Invocation, Script, Unparsable, Word, is_known, is_unset
from compass.shell.project_scripts import ProjectScripts
from compass.shell.syntax import text_of
from compass.shell.walk import AskGit, Link, Walker
from compass.shell.wrappers import InnerScript

_MOST_ROUNDS = 20  # of a `while` loop
_VARIABLE = re.compile(r"\$\{?(\w+)")
_GIVEN_A_DEFAULT = re.compile(r"\$\{(\w++):?=")
_ARITHMETIC = re.compile(r"\(\((?>(?!\)\)).)*+|\blet [^\n;]*+")
_ASSIGNS = re.compile(r"\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)")
_LATER_CLAUSES = ("elif_clause", "else_clause")
_JUMPS = ("exit", "return", "break", "continue")
_WITHIN_A_LOOP = frozenset({"break", "continue"})


class BranchWalker(Walker):
    """A branch that may or may not run counts as taken, and what it assigns as unknown."""

    def __init__(
        self,
        project: str,
        git_answers: Callable[[], AskGit],
        scripts: ProjectScripts,
        catch_up: Callable[[Script], object],
        prunes: bool,
    ) -> None:
        """`catch_up` reads the steps so far, so that `scripts` knows which files they change."""
        super().__init__(project, git_answers)
        self._scripts = scripts
        self._catch_up = catch_up
        self._prunes = prunes
        self.has_pruned = False
        self._status: Truth = None  # whether the last command succeeded
        self._jump = ""  # one of _JUMPS, while statements are being left out for it
        self._possible_jumps: set[str] = set()  # in the function or loop so far
        self._sourcing: tuple[str, ...] = ()
        self._counters: set[str] = set()  # arithmetic isn't followed, so these are never known
        self._defaulted: set[str] = set()

    def follow(self, command: str, scope: Scope) -> Script:
        scope.forget(self._scripts.inherited - scope.variables.keys())
        self._note_assignments(command, scope)
        return super().follow(command, scope)

    def _note_assignments(self, code: str, scope: Scope) -> None:
        """Those that the walk may not see."""
        self._defaulted.update(_GIVEN_A_DEFAULT.findall(code))
        for arithmetic in filter(_ASSIGNS.search, _ARITHMETIC.findall(code)):
            self._counters.update(re.findall(r"(?<![\w${])[A-Za-z_]\w*+", arithmetic))
        scope.forget(self._counters)

    def _assignment(self, node: Node, scope: Scope) -> tuple[str, str]:
        name, value = super()._assignment(node, scope)
        name, is_element, _ = name.partition("[")
        return name, UNKNOWN if is_element or name in self._counters else value

    def _words(self, nodes: Sequence[Node], scope: Scope) -> list[Word]:
        if not nodes or text_of(nodes[0]) not in ("'['", "test"):
            return super()._words(nodes, scope)
        expander = self._in_condition(nodes, scope)
        return [Word(text, self._span(node)) for node in nodes for text in expander.arguments(node)]

    def _in_condition(self, nodes: Sequence[Node], scope: Scope) -> Expander:
        """Here, and never in a path, a variable that nothing sets is empty."""
        values = {"*": scope.variables.get("*", UNKNOWN).replace(BREAK, " ")}
        for name in _VARIABLE.findall(" ".join(map(text_of, nodes))):
            if name in self._defaulted and UNKNOWN in scope.exported:
                values[name] = UNKNOWN
            elif name not in scope.variables:
                values[name] = "" if self._is_unset(name, scope) else UNKNOWN
        variables = ChainMap(values, scope.variables)
        return Expander(variables, lambda node: self._substituted(node, scope))

    def _is_unset(self, name: str, scope: Scope) -> bool:
        known = (scope.variables, scope.exported, self._defaulted)
        return not scope.place.host and is_unset(name, *known)

    def _links(self, node: Node, scope: Scope) -> Iterator[Link]:
        runs: Truth = True
        for link in super()._links(node, scope):
            sign, part, _ = link
            earlier = self._status
            if sign in ("&&", "||"):
                runs = earlier if sign == "&&" else negated(earlier)
            elif sign in ("|", "|&") and runs:
                runs = None  # it runs in a shell of its own
            if self._leaves_out(runs):
                continue
            with self._branch(runs, scope):
                self._status = None
                yield link
                is_negated = part.parent and part.parent.type == "negated_command"
                status = negated(self._status) if is_negated else self._status
            self._status = status if runs else _joined(earlier, sign, status)

    def _leaves_out(self, runs: Truth) -> bool:
        self._scripts.check_time()
        is_left_out = self._prunes and (runs is False or bool(self._jump))
        self.has_pruned |= is_left_out
        return is_left_out

    @contextmanager
    def _branch(self, runs: Truth, scope: Scope) -> Iterator[None]:
        before = scope.variables if runs else dict(scope.variables)
        yield
        if runs:
            return
        self._possible_jumps |= {self._jump} - {"", "exit"}
        self._jump, self._status = "", None
        scope.forget(scope.changed_since(before))

    def _statement(self, node: Node, scope: Scope, stdin: str | None) -> str:
        output = UNKNOWN
        match node.type:
            case "if_statement":
                self._if(node, scope, stdin)
            case "case_statement":
                self._case(node, scope, stdin)
            case "for_statement" if _is_over_no_arguments(node, scope) and self._leaves_out(False):
                pass
            case "for_statement" | "c_style_for_statement" | "while_statement":
                self._any_loop(node, scope, stdin)
            case "do_group":
                self._loop_body(node, scope, stdin)
            case _:
                output = super()._statement(node, scope, stdin)
        if node.type in ("subshell", "command_substitution", "process_substitution"):
            self._jump = ""
        if node.type != "compound_statement" and self._jump != "return":
            self._status = None
        return output

    def _if(self, node: Node, scope: Scope, stdin: str | None) -> None:
        is_open: Truth = True  # whether no earlier clause was taken
        for clause in (node, *(part for part in node.children if part.type in _LATER_CLAUSES)):
            condition, body = _halves_of(clause)
            holds = self._follow_all(condition, is_open, scope, stdin) if condition else True
            self._follow_all(body, both(is_open, holds), scope, stdin)
            is_open = both(is_open, negated(holds))

    def _case(self, node: Node, scope: Scope, stdin: str | None) -> None:
        value = self._in_condition(node.named_children[:1], scope).text(node.named_children[0])
        is_open: Truth = True
        for item in node.named_children[1:]:
            if self._leaves_out(is_open):
                return
            patterns = item.children_by_field_name("value")
            fits = fits_any(value, [self._expander(scope).text(each) for each in patterns])
            body = [part for part in item.children if part not in patterns]
            self._follow_all(body, both(is_open, fits), scope, stdin)
            if fits is not False and item.children[-1].type in (";&", ";;&"):  # it goes on
                value, fits = UNKNOWN, None
            is_open = both(is_open, negated(fits))

    def _any_loop(self, node: Node, scope: Scope, stdin: str | None) -> None:
        outer, self._possible_jumps = self._possible_jumps, set()
        if node.type == "for_statement":
            self._loop(node, scope, stdin)
        elif node.type == "while_statement":
            self._while(node, scope, stdin)
        else:
            self._repeat(node.named_children, scope, stdin)
        if self._jump == "break" or self._possible_jumps:
            self._possible_jumps |= {self._jump} & {"return"}
            self._jump = ""
        self._possible_jumps = outer | (self._possible_jumps - _WITHIN_A_LOOP)

    def _loop_body(self, node: Node, scope: Scope, stdin: str | None) -> None:
        before = dict(scope.variables)
        self._children(node, scope, stdin)
        if self._possible_jumps & _WITHIN_A_LOOP:
            scope.forget(scope.changed_since(before))
        if self._jump == "continue" or "continue" in self._possible_jumps:
            self._possible_jumps |= {self._jump} & {"return", "break"}
            self._jump = ""

    def _round(self, item: str, body: Node, scope: Scope, stdin: str | None) -> None:
        if is_known(item) and not is_pattern(item):
            self._visit(body, scope, stdin)
        else:
            self._repeat([body], scope, stdin)

    def _while(self, node: Node, scope: Scope, stdin: str | None) -> None:
        *condition, body = node.named_children
        for count in range(_MOST_ROUNDS):
            before = dict(scope.variables)
            holds = self._follow_all(condition, True, scope, stdin)
            runs = holds if node.children[0].type == "while" else negated(holds)
            if runs is False and count:
                return
            self._follow_all([body], runs, scope, stdin)
            if runs is False or self._jump or not scope.changed_since(before):
                return
        self._repeat(node.named_children, scope, stdin)

    def _repeat(self, parts: Sequence[Node], scope: Scope, stdin: str | None) -> None:
        """Any number of times. What one round assigns is unknown in the next, so this settles."""
        while True:
            before = dict(scope.variables)
            self._follow_all(parts, None, scope, stdin)
            if not scope.changed_since(before):
                return

    def _follow_all(
        self, parts: Sequence[Node], runs: Truth, scope: Scope, stdin: str | None
    ) -> Truth:
        """Whether the last one succeeds, if they run."""
        if self._leaves_out(runs):
            return None
        with self._branch(runs, scope):
            for part in parts:
                if part.is_named:
                    self._visit(part, scope, stdin)
            return self._status

    def _invoke(self, invocation: Invocation, scope: Scope) -> str:
        program, texts = invocation.program, [word.text for word in invocation.words[1:]]
        if program == "shift" and scope.shift("".join(texts) or "1"):
            return ""
        if program in ("source", ".") and texts and self._sourced(texts[0], invocation, scope):
            return UNKNOWN
        output = super()._invoke(invocation, scope)
        if program in _JUMPS:
            self._jump = program
        if invocation.words[0].text not in scope.functions:
            self._status = self._outcome(program, texts, scope)
        return output

    def _outcome(self, program: str, texts: list[str], scope: Scope) -> Truth:
        match program, texts:
            case ("[", [*words, "]"]) | ("test", [*words]):
                return outcome_of_test(words, lambda sign, text: self._asked(sign, text, scope))
            case "getopts", [letters, name, *others]:
                return _next_option(letters, name, scope, is_of_parameters=not others)
            case "return", [number] if number.isdecimal():
                return number == "0"
        return {"true": True, ":": True, "false": False}.get(program)

    def _asked(self, sign: str, text: str, scope: Scope) -> Truth:
        """A missing file stays unknown, since any program before the test may make it."""
        if sign == "-v":
            return False if self._is_unset(text, scope) else None
        if scope.place.host:
            return None
        self._catch_up(self._script)
        return self._scripts.is_there(scope.place.path(text), sign) or None

    def _sourced(self, name: str, invocation: Invocation, scope: Scope) -> bool:
        path, outer = invocation.place.path(name), self._source
        code = None if invocation.place.host or path in self._sourcing else self._scripts.read(path)
        if code is None:
            return False
        self._descend()
        self._sourcing += (path,)
        self._note_assignments(code, scope)
        own_name, scope.variables["BASH_SOURCE"] = scope.variables.get("BASH_SOURCE", UNKNOWN), path
        is_followed = False
        with suppress(Unparsable), self._returning(scope):
            inner = InnerScript(code, (), invocation.place, same_shell=True)
            self._inner_script(inner, invocation, scope)
            is_followed = True
        self._source, scope.variables["BASH_SOURCE"] = outer, own_name
        self._depth -= 1
        self._sourcing = self._sourcing[:-1]
        return is_followed

    def _call(self, name: str, invocation: Invocation, scope: Scope) -> str:
        with self._returning(scope):
            return super()._call(name, invocation, scope)

    @contextmanager
    def _returning(self, scope: Scope) -> Iterator[None]:
        outer, self._possible_jumps = self._possible_jumps, set()
        before = dict(scope.variables)
        yield
        if self._possible_jumps:
            self._jump, self._status = "", None
            scope.forget(scope.changed_since(before))
        elif self._jump != "exit":
            self._jump = ""
        self._possible_jumps = outer

    def _inner_script(self, inner: InnerScript, wrapper: Invocation, scope: Scope) -> str:
        output = super()._inner_script(inner, wrapper, scope)
        if not inner.same_shell:
            self._jump = ""
        return output


def _joined(left: Truth, sign: str, right: Truth) -> Truth:
    if sign == "&&":
        return both(left, right)
    return negated(both(negated(left), negated(right))) if sign == "||" else None


def _halves_of(clause: Node) -> tuple[list[Node], list[Node]]:
    """Its condition, which `else` lacks, and its body."""
    parts = [part for part in clause.children if part.type not in _LATER_CLAUSES]
    then = next((at for at, part in enumerate(parts) if part.type == "then"), 0)
    return parts[:then], parts[then:]


def _is_over_no_arguments(loop: Node, scope: Scope) -> bool:
    values = [text_of(value).strip('"') for value in loop.children_by_field_name("value")]
    return values in ([], ["$@"], ["$*"], ["${@}"]) and scope.variables.get("#") == "0"


def _next_option(letters: str, name: str, scope: Scope, is_of_parameters: bool) -> Truth:
    """As `getopts` does. The count of those given so far is kept among the variables."""
    arguments = scope.variables.get("@", UNKNOWN)
    counter = f"getopts {arguments}"
    count = scope.variables.pop(counter, "0")
    scope.forget([name, "OPTARG", counter])
    if not (is_of_parameters and is_known(letters + arguments + count)):
        return None
    try:
        options = getopt.getopt(arguments.split(BREAK), letters.lstrip(":"))[0][int(count) :]
    except getopt.GetoptError:
        return None
    if not options:
        return False
    option, value = options[0]
    scope.variables |= {name: option[1:], "OPTARG": value, counter: str(int(count) + 1)}
    return True
