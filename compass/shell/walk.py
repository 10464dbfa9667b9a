"""Following a command line's syntax tree to every program and redirection in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

from tree_sitter import Node

from compass.base.state import cached_property
from compass.shell.expansion import BREAK, Expander, Scope
from compass.shell.model import (
    MAX_COMMAND_CHARS,
    MAX_REPEATED_CHARS,
    MAX_STEPS,
    UNKNOWN,
    Invocation,
    OverLimit,
    Place,
    Redirection,
    Script,
    Source,
    Span,
    Unparsable,
    Word,
    check_nesting,
    split_arguments,
)
from compass.shell.powershell import as_shell
from compass.shell.printing import printed
from compass.shell.syntax import (
    HERE_STRING_MARK,
    HEREDOC_MARK,
    Heredoc,
    as_quoted_word,
    parse,
    prepare,
    text_of,
)
from compass.shell.table import tool_named
from compass.shell.unknown import wrapped_command
from compass.shell.wrappers import SHELLS, InnerScript, unwrap, where_it_acts

Link = tuple[str, Node, list[Node]]  # a command, the sign before it, and its redirections

AskGit = Callable[[Invocation, Sequence[Invocation | Redirection]], str | None]

_REDIRECTS = ("file_redirect", "herestring_redirect")
_CHAINS = ("list", "pipeline", "negated_command", "redirected_statement")
_SAME_LEVEL = ("program", "command", "variable_assignment", "do_group", "else_clause", "case_item")
_UNROLLED_STEPS = 500  # after this many steps a loop is followed once, with an unknown value
_UNROLLED_CHARS = 200_000  # likewise
_MAX_OUTPUT_CHARS = 1_000_000
_PIECES_PARSED = 200  # the rest are split at spaces
_KEYWORDS = re.compile(r"^(?:\s*(?:if|then|elif|else|while|until|do|[{!])\s)+")


@lru_cache(maxsize=16)
def simple_commands(
    command: str, *, wrappers: bool = False, is_posix: bool = True
) -> tuple[tuple[str, ...], ...]:
    """Each argv that would run, with `*` for unknown text. Empty if the command can't be read.

    `sudo rm x` gives `rm x`, and with `wrappers` also `sudo rm x`.
    """
    try:
        code = command if is_posix else as_shell(command)
        script = Walker(project=".").follow(code, Scope(Place("/"), {"HOME": "~"}))
    except (Unparsable, OverLimit):
        return ()
    steps = [*script.wrappers, *script.steps] if wrappers else script.steps
    return tuple(step.argv for step in steps if isinstance(step, Invocation))


def likely_commands(command: str) -> tuple[tuple[str, ...], ...]:
    """For a line that doesn't parse: its pieces between separators, each read by itself."""
    pieces = dict.fromkeys(filter(str.strip, re.split(r"[\n;&|()`]", command)))
    found: list[tuple[str, ...]] = []
    for count, piece in enumerate(pieces):
        piece = _KEYWORDS.sub("", piece)
        read = simple_commands.__wrapped__(piece, wrappers=True) if count < _PIECES_PARSED else ()
        found += read or [tuple(word.strip("'\"") for word in piece.split())]
    return tuple(filter(None, found))


@lru_cache(maxsize=64)
def parsed(command: str) -> tuple[Source, Node, tuple[Heredoc, ...]] | Exception:
    """One parse serves all who follow the command, also where it fails."""
    heredocs: list[Heredoc] = []
    try:
        return *parse(prepare(command, heredocs)), tuple(heredocs)
    except (Unparsable, OverLimit) as failure:
        return failure.with_traceback(None)


@dataclass(slots=True)
class _Streams:
    stdin: str | None
    stdin_file: str = ""
    files: list[tuple[str, bool, bool]] = field(default_factory=list)  # path, appends, is stdout
    arguments: list[Node] = field(default_factory=list)


class Walker:
    """Follows one command. Every branch counts as taken."""

    def __init__(self, project: str, git_answers: Callable[[], AskGit] | None = None) -> None:
        """`git_answers` makes what says what a git command in `$(…)` would print."""
        self._git_answers = git_answers
        self._substitutions = 0
        self.heredocs: list[Heredoc] = []
        self._project = project
        self._source = Source(b"")
        self._script = Script(self._source)
        self._uncalled: set[Span] = set()
        self._calling: set[str] = set()
        self._depth = 0
        self._steps = 0
        self._repeated = 0  # characters

    @cached_property
    def _ask_git(self) -> AskGit:
        return self._git_answers() if self._git_answers else lambda *_: None

    def follow(self, command: str, scope: Scope) -> Script:
        if len(command) > MAX_COMMAND_CHARS:
            raise OverLimit(f"is longer than {MAX_COMMAND_CHARS:,} characters")
        tree = parsed(command)
        if isinstance(tree, Exception):
            raise type(tree)(*tree.args)
        self._source, root, heredocs = tree
        self.heredocs += heredocs
        self._script = Script(self._source)
        self._visit(root, scope, None)
        self._script.text += self._uncalled
        return self._script

    def _visit(self, node: Node, scope: Scope, stdin: str | None) -> str:
        """Follow a statement, and return what it would print."""
        output, depth = "", self._depth
        for operator, part, redirects in self._links(node, scope):
            if part.type not in _SAME_LEVEL and part.named_child_count:
                self._descend()
            piped = output if operator in ("|", "|&") else stdin
            result = self._redirected(part, redirects, scope, piped)
            output = output if operator == "||" else result
            self._depth = depth
        return output

    def _links(self, node: Node, scope: Scope) -> Iterator[Link]:
        return iter(_chain(node))

    def _descend(self) -> None:
        self._depth += 1
        check_nesting(self._depth)

    def _count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise OverLimit(f"has more than {MAX_STEPS:,} steps")

    def _count_repeat(self, body: Node) -> None:
        """A long body may have few steps, as a `case` with many arms has."""
        self._repeated += body.end_byte - body.start_byte
        if self._repeated > MAX_REPEATED_CHARS:
            raise OverLimit(f"repeats more than {MAX_REPEATED_CHARS:,} characters of code")

    def _redirected(
        self, node: Node, redirects: list[Node], scope: Scope, stdin: str | None
    ) -> str:
        if node.type == "command":
            redirects = [*node.children_by_field_name("redirect"), *redirects]
        streams, place = _Streams(stdin), scope.place
        for redirect in redirects:
            self._redirect(redirect, scope, streams)
        if node.type == "command":
            output = self._command(node, streams, scope)
        else:
            output = self._statement(node, scope, streams.stdin)
        for path, appends, is_stdout in streams.files:
            content = output if is_stdout else UNKNOWN
            self._script.steps.append(Redirection(path, place, appends, content))
        return "" if any(is_stdout for *_, is_stdout in streams.files) else output

    def _statement(self, node: Node, scope: Scope, stdin: str | None) -> str:
        match node.type:
            case "variable_assignment":
                scope.variables.update([self._assignment(node, scope)])
            case "function_definition" if body := node.child_by_field_name("body"):
                scope.functions[text_of(node.named_children[0])] = (self._source, body)
                self._uncalled.add(self._span(body))
            case "for_statement":
                self._loop(node, scope, stdin)
                return UNKNOWN
            case "subshell" | "command_substitution" | "process_substitution":
                return self._children(node, scope.copy(), stdin)
            case "program" | "compound_statement":
                return self._children(node, scope, stdin)
            case "declaration_command":
                self._declaration(node, scope, stdin)
            case "unset_command":
                self._children(node, scope, stdin)
                scope.forget(map(text_of, node.named_children))
            case _ if node.type not in _REDIRECTS:
                self._children(node, scope, stdin)
                return UNKNOWN
        return ""

    def _declaration(self, node: Node, scope: Scope, stdin: str | None) -> None:
        quoted = (part for part in node.named_children if "variable" not in part.type)
        self._script.text += (self._span(part) for part in quoted if part.type != "word")
        keyword, names = node.children[0].type, list(map(_declared_name, node.named_children))
        if keyword in ("local", "declare", "typeset") and "-g" not in names:
            _make_local(node.named_children, scope)
        self._children(node, scope, stdin)
        if keyword == "export" or "-x" in names or UNKNOWN in names:
            scope.exported |= set(names)

    def _children(self, node: Node, scope: Scope, stdin: str | None) -> str:
        self._script.detaches |= any(child.type == "&" for child in node.children)
        outputs = [self._visit(child, scope, stdin) for child in node.named_children]
        return "".join(outputs) if sum(map(len, outputs)) <= _MAX_OUTPUT_CHARS else UNKNOWN

    def _loop(self, node: Node, scope: Scope, stdin: str | None) -> None:
        values = self._words(node.children_by_field_name("value"), scope)
        self._script.carriers += values
        if node.children[2].type != "in":
            values = scope.parameters()
        variable, body = node.named_children[0], node.named_children[-1]
        for value in values or [Word(UNKNOWN)]:
            is_last = self._steps > _UNROLLED_STEPS or self._repeated > _UNROLLED_CHARS
            item = scope.variables[text_of(variable)] = UNKNOWN if is_last else value.text
            self._count_step()
            self._count_repeat(body)
            self._round(item, body, scope, stdin)
            if is_last:
                break

    def _round(self, item: str, body: Node, scope: Scope, stdin: str | None) -> None:
        self._visit(body, scope, stdin)

    def _assignment(self, node: Node, scope: Scope) -> tuple[str, str]:
        self._count_step()
        name, operator = text_of(node.children[0]), node.children[1].type
        value_node = node.child_by_field_name("value")
        if value_node is None:
            return name, ""
        value = self._expander(scope).text(value_node)
        if value_node.type != "command_substitution":
            self._script.carriers.append(Word(value, self._span(value_node)))
        if operator == "+=":
            joint = BREAK if value_node.type == "array" else ""
            value = scope.variables.get(name, UNKNOWN) + joint + value
        return name, value

    def _redirect(self, node: Node, scope: Scope, streams: _Streams) -> None:
        operator, parts = _parts_of_redirect(node)
        if operator in (">&-", "<&-") or not parts:
            streams.arguments += parts
            return
        # The grammar takes the arguments after a redirection for more of its destinations.
        streams.arguments += parts[1:]
        text = self._expander(scope).text(parts[0])
        if operator.startswith("<"):
            streams.stdin = self._input(parts[0], text, scope)
            streams.stdin_file = text if streams.stdin == UNKNOWN else ""
        elif not (operator == ">&" and re.fullmatch(rf"\d*-?|{UNKNOWN}", text)):
            is_stdout = text_of(node).startswith((">", "&>", "1>"))
            text = text[1:] if text_of(parts[0]).startswith("!") and text[1:] else text
            streams.files.append((text, ">>" in operator, is_stdout))

    def _input(self, node: Node, text: str, scope: Scope) -> str:
        if not text_of(node).startswith(HERE_STRING_MARK):
            return self._heredoc(text, scope)
        span = self._span(node)
        self._script.text.append(replace(span, start=span.start + len(HERE_STRING_MARK.encode())))
        return text.removeprefix(HERE_STRING_MARK) + "\n"

    def _heredoc(self, name: str, scope: Scope) -> str:
        """What `< name` feeds a command."""
        number = name.removeprefix(HEREDOC_MARK)
        if number == name or not number.isdecimal() or int(number) >= len(self.heredocs):
            return UNKNOWN
        heredoc = self.heredocs[int(number)]
        if not heredoc.expands or not re.search(r"[$`\\]", heredoc.body):
            return heredoc.body
        outer = self._source
        # Prose with a stray backtick is no reason to take the command for a write.
        with suppress(Unparsable):
            try:
                self._source, root = parse(as_quoted_word(heredoc.body, self.heredocs))
                return self._expander(scope).text(root.children[0].children[0])
            finally:
                self._source = outer
        return heredoc.body

    def _command(self, node: Node, streams: _Streams, scope: Scope) -> str:
        env = {name: scope.variables.get(name, UNKNOWN) for name in scope.exported}
        parts: list[Node] = []
        for child in node.children:
            if child.type == "variable_assignment" and not parts:
                env.update([self._assignment(child, scope)])
            elif child.type == "subshell":  # `time (…)`
                self._visit(child, scope, streams.stdin)
            elif child.type not in _REDIRECTS:
                parts.append(child)
        words = self._words([*parts, *streams.arguments], scope)
        if not words:
            return ""
        invocation = Invocation(tuple(words), scope.place, streams.stdin, env, streams.stdin_file)
        return self._invoke(_with_its_input_named(invocation), scope)

    def _invoke(self, invocation: Invocation, scope: Scope) -> str:
        self._count_step()
        name, invocation = invocation.words[0].text, where_it_acts(invocation)
        if name in scope.functions and name not in self._calling:
            return self._call(name, invocation, scope)
        if name in ("source", ".", "eval") or (name == "set" and _exports_all(invocation)):
            scope.exported |= {UNKNOWN}
        inner_commands = unwrap(invocation)
        is_known = inner_commands or tool_named(invocation.program)
        if not is_known and (wrapped := wrapped_command(invocation)):
            inner_commands, self._script.has_unknown_wrapper = [wrapped], True
        if not inner_commands or invocation.program == "find":
            self._script.steps.append(invocation)
            self._script.carriers += scope.apply(invocation)
        else:
            self._script.wrappers.append(invocation)
        if not inner_commands:
            return self._printed(invocation)
        self._descend()
        for inner in inner_commands:
            if isinstance(inner, Invocation):
                output = self._invoke(inner, scope)
            else:
                output = self._inner_script(inner, invocation, scope)
        self._depth -= 1
        return output

    def _printed(self, invocation: Invocation) -> str:
        is_asked = self._substitutions and invocation.program == "git"
        answer = self._ask_git(invocation, self._script.steps) if is_asked else None
        return answer or printed(invocation, self._project)

    def _substituted(self, node: Node, scope: Scope) -> str:
        self._substitutions += 1
        output = self._visit(node, scope, None)
        self._substitutions -= 1
        return output

    def _call(self, name: str, invocation: Invocation, scope: Scope) -> str:
        outer = self._source
        self._source, body = scope.functions[name]
        self._count_repeat(body)
        self._uncalled.discard(self._span(body))
        self._script.carriers += invocation.words[1:]
        self._calling.add(name)
        with scope.calling(invocation.words[1:]):
            output = self._visit(body, scope, invocation.stdin)
        self._calling.remove(name)
        self._source = outer
        return output

    def _inner_script(self, inner: InnerScript, wrapper: Invocation, scope: Scope) -> str:
        outer = self._source
        self._source, root = parse(prepare(inner.code, self.heredocs))
        spans = [word.span for word in inner.words if word.span]
        if spans:
            self._script.nested[replace(spans[0], end=spans[-1].end)] = self._source
        self._script.carriers += inner.parameters
        if not inner.same_shell:
            scope = scope.copy()
            scope.move_to(inner.place)
            scope.start(wrapper.env, inner.parameters)
        output = self._visit(root, scope, inner.stdin)
        self._source = outer
        return output

    def _words(self, nodes: Sequence[Node], scope: Scope) -> list[Word]:
        expander = self._expander(scope)
        return [Word(text, self._span(node)) for node in nodes for text in expander.arguments(node)]

    def _expander(self, scope: Scope) -> Expander:
        return Expander(scope.variables, lambda node: self._substituted(node, scope))

    def _span(self, node: Node) -> Span:
        return Span(self._source, node.start_byte, node.end_byte)


def _declared_name(part: Node) -> str:
    """Or an option, such as `-x`."""
    name = text_of(part).partition("=")[0]
    return name if re.fullmatch(r"[\w-]+", name) else UNKNOWN


def _make_local(parts: Sequence[Node], scope: Scope) -> None:
    scope.make_local(map(_declared_name, parts))
    without_value = (text_of(part) for part in parts if part.type == "variable_name")
    scope.forget(scope.variables.keys() & without_value)


def _exports_all(invocation: Invocation) -> bool:
    return split_arguments(invocation.words[1:]).has("-a") or "allexport" in invocation.argv


def _with_its_input_named(invocation: Invocation) -> Invocation:
    """`bash < file` runs that file."""
    if invocation.stdin_file and invocation.program in SHELLS and len(invocation.words) == 1:
        words = (*invocation.words, Word(invocation.stdin_file))
        return Invocation(words, invocation.place, env=invocation.env)
    return invocation


def _parts_of_redirect(node: Node) -> tuple[str, list[Node]]:
    parts = [child for child in node.named_children if child.type != "file_descriptor"]
    operator = next(child.type for child in node.children if not child.is_named)
    if ">" in operator and parts[1:] and text_of(parts[0]) == "!":
        del parts[0]  # zsh's `>! file`
    return operator, parts


def _chain(node: Node) -> list[Link]:
    """The commands of a list or pipeline, each with the operator before it and its redirections.

    The grammar hangs `a && b > f` on the whole list, though it belongs to `b` alone.
    """
    chain: list[Link] = []
    operator = ""
    waiting = [node]
    while waiting:
        part = waiting.pop()
        if part.type in _CHAINS:
            waiting += reversed(part.children)
        elif not part.is_named:
            operator = part.type if part.type != "!" else operator
        elif part.type in _REDIRECTS and chain and not operator:
            chain[-1][2].append(part)
        else:
            chain.append((operator, part, [part] if part.type in _REDIRECTS else []))
            operator = ""
    return chain
