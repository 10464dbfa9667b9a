"""Parsing with tree-sitter-bash, once what it stumbles on is rewritten into an equivalent.

The grammar misreads most of what may follow a heredoc's marker (`; ls`, `2>&1 | tee`, a second
heredoc) and a here-string after another redirection, so each becomes a plain input redirection and
bodies are lifted out. It also fails on much that tests, arithmetic and `${…}` allow, so these keep
only the commands inside them.
"""

import re
import threading
import time
from dataclasses import dataclass
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from compass.shell.model import (
    MAX_PARSE_SECONDS,
    MAX_PIPES,
    VAGUE,
    OverLimit,
    Source,
    Unparsable,
    check_code_length,
    check_nesting,
)

_BASH = Language(tree_sitter_bash.language())
_WITHIN_ONE_LINE = ("command", "redirected_statement", "file_redirect", "declaration_command")
_MAX_REPAIRS = 50
_ALWAYS_QUICK_BYTES = 5_000
_per_thread = threading.local()  # a parser has state

HEREDOC_MARK = "\ue002"  # `<` and this and a number stand for that heredoc
HERE_STRING_MARK = "\ue007"  # `<` and this stand for `<<<`

_NEEDS_WORK = re.compile(r"<[<>]|[\\#`]|\$(?![\w(])|[(!@+?*]\(|\[\s|\s=|\btime\s")
_TIMED_BLOCK = r"\btime[ \t]+(?:-p[ \t]+)?(?=(?:\{|for|while|until|if)\s)"
_EXTENDED_GLOB = r"[!@+?*]\([\w|.*/-]+\)"
_EXPANSIONS = r"""\\.|\$\(\(|\$[({]?|["`]"""
_IN_CODE = re.compile(
    rf"""\$'|{_EXPANSIONS}|\\|<<<[ \t]*|<<|<>|\(\(|[#'()\n]|\[\[?(?=\s)|(?<=\s)=[=~]?(?=\s)"""
    f"|{_TIMED_BLOCK}|{_EXTENDED_GLOB}",
    re.DOTALL,
)
_IN_QUOTES = re.compile(_EXPANSIONS, re.DOTALL)
_IN_BRACES = re.compile(rf"{_EXPANSIONS}|'[^'\n}}]*'|}}", re.DOTALL)
_IN_TEST = re.compile(rf"{_EXPANSIONS}|'[^']*'|\s\]\]", re.DOTALL)
_IN_ARITHMETIC = re.compile(rf"{_EXPANSIONS}|[()]", re.DOTALL)
_BEFORE_COMMAND = re.compile(r"(?:^|[\n;&|(){!]|\b(?:if|elif|while|until|then|do|else))[ \t]*\Z")
_MARKER = re.compile(r"""(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_REST_OF_LINE = re.compile(".*")
_RAW_REST = re.compile(r"[^']*'")  # anchored
_ANSI_REST = re.compile(r"(?>[^'\\]|\\.)*+'", re.DOTALL)  # anchored
_BACKTICK_REST = re.compile(r"((?>[^`\\]|\\.)*+)`", re.DOTALL)  # anchored
_PLAIN_EXPANSION = re.compile(
    r"(?:\w+|[@*])(?:\[[@*]\])?(?:(?::?[-=+?]|##?|%%?)(?:\$(?=\w))?[\w./*~-]*)?", re.ASCII
)
_REQUIRED_OR_QUOTED = re.compile(r"""(\w++)(?::?\?.*|(:?[-=])["']([\w./-]*+)["'])""")
_PLAIN_PART = r"""(?>\$\{?[\w#*]++(?::-[\w./-]*+)?\}?|[\w*./:-]++)"""
_PLAIN_WORD = rf"""(?>{_PLAIN_PART}|"{_PLAIN_PART}*+"|'[\w./:-]*+')++"""
_CHOICE = r"=~ \^\(([\w-]++(?>\|[\w-]++)*+)\)\$"
_PLAIN_TEST = re.compile(
    rf"""((?> ++(?:{_PLAIN_WORD}|{_CHOICE}|[!=]=?|&&|\|\|)){{1,12}}+) ++\]\]"""
)
_PLAIN_ARITHMETIC = re.compile(r""" *+"?\$?(\w++|#)"? *+(?:([<>]=?|[!=]=) *+(\d++) *+)?\)\)""")
_AS_IN_TEST = {"<": "-lt", "<=": "-le", ">": "-gt", ">=": "-ge", "==": "-eq", "!=": "-ne"}
_PARAMETER = re.compile(r"[\w@*#?$!-]", re.ASCII)


def parse(code: str) -> tuple[Source, Node]:
    check_code_length(len(code))
    if code.count("|") > MAX_PIPES:
        raise OverLimit(f"has more than {MAX_PIPES:,} `|` signs outside heredocs")
    if not hasattr(_per_thread, "parser"):
        _per_thread.parser = Parser(_BASH)
    source = code.replace("\0", "?").encode(errors="replace")  # the grammar stops at a NUL
    if len(source) > _ALWAYS_QUICK_BYTES:
        _try_against_the_clock(source + b"\n")
    for _ in range(_MAX_REPAIRS):
        root = _per_thread.parser.parse(source + b"\n").root_node
        line_ends = _swallowed_line_ends(root, source) if "\n" in code else []
        if not line_ends:
            break
        cuts = pairwise([0, *sorted(line_ends), len(source)])
        source = b";".join(source[start:end] for start, end in cuts)
    if root.has_error or line_ends:
        raise Unparsable
    return Source(source), root


def _try_against_the_clock(source: bytes) -> None:
    """Error recovery can take quadratic time, and only a parse from a callback can be stopped."""
    deadline = time.thread_time() + MAX_PARSE_SECONDS
    try:
        Parser(_BASH).parse(
            lambda offset, _: source[offset : offset + 4096],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        raise OverLimit(f"takes more than {MAX_PARSE_SECONDS} s to parse") from None


def _swallowed_line_ends(root: Node, source: bytes) -> list[int]:
    """The grammar can run a line on into the next, as it does after a pipeline of three."""
    line_ends = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if source.find(b"\n", node.start_byte, node.end_byte) < 0:
            continue
        waiting += node.children
        if node.type in _WITHIN_ONE_LINE:
            gaps = ((left.end_byte, right.start_byte) for left, right in pairwise(node.children))
            line_ends += [start for start, end in gaps if b"\n" in source[start:end]][:1]
    return line_ends


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


@dataclass(slots=True)
class Heredoc:
    delimiter: str
    expands: bool
    strips_tabs: bool
    body: str = ""


def prepare(command: str, heredocs: list[Heredoc]) -> str:
    """The code without comments and heredoc bodies. Its heredocs are added to `heredocs`."""
    if not _NEEDS_WORK.search(command):
        return command
    return _Scanner(command, heredocs).code(depth=0, closes=False)


def as_quoted_word(body: str, heredocs: list[Heredoc]) -> str:
    """A double-quoted word that expands as this unquoted heredoc's body does."""
    return '"' + _Scanner(body, heredocs).quoted(depth=0, in_heredoc=True)


class _Scanner:
    def __init__(self, text: str, heredocs: list[Heredoc]) -> None:
        self._text = text
        self._at = 0
        self._tokens = 0
        self._heredocs = heredocs
        self._waiting: list[Heredoc] = []
        self._not_arithmetic: set[int] = set()

    def code(self, depth: int, closes: bool) -> str:
        """Commands, up to the end of the text or through the parenthesis that closes them."""
        check_nesting(depth)
        parts: list[str] = []
        while token := self._next(_IN_CODE, parts):
            if token == ")" and closes:
                return "".join(parts) + token
            parts.append(self._code_token(token, depth))
        return "".join(parts)

    def quoted(self, depth: int, in_heredoc: bool = False) -> str:
        parts: list[str] = []
        while token := self._next(_IN_QUOTES, parts):
            if token == '"' and not in_heredoc:
                return "".join(parts) + token
            if token in ('"', '\\"') and in_heredoc:
                parts.append('\\"' if token == '"' else '\\\\\\"')
            else:
                parts.append(self._expansion(token, depth))
        if not in_heredoc:
            raise Unparsable
        return "".join(parts) + '"'

    def _next(self, tokens: re.Pattern[str], parts: list[str]) -> str:
        """The next token, or nothing at the end. The text before it joins `parts`."""
        self._tokens += 1
        check_code_length(self._tokens)
        found = tokens.search(self._text, self._at)
        parts.append(self._text[self._at : found.start() if found else None])
        self._at = found.end() if found else len(self._text)
        return found.group() if found else ""

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self._text, self._at)
        if not found:
            raise Unparsable
        self._at = found.end()
        return found

    def _code_token(self, token: str, depth: int) -> str:
        for rewrite in (self._enclosed, self._redirection):
            if (text := rewrite(token, depth)) is not None:
                return text
        text = self._word_part(token)
        return self._expansion(token, depth) if text is None else text

    def _enclosed(self, token: str, depth: int) -> str | None:
        """Quotes and brackets, through their closing sign."""
        match token:
            case "'":
                return token + self._take(_RAW_REST).group()
            case "$'":
                return token + self._take(_ANSI_REST).group()
            case '"':
                return token + self.quoted(depth)
            case "(":
                return token + self.code(depth + 1, closes=True)
            case "((":
                return self._comparison() or self._double_parenthesis("", depth + 1)
            case "[[" if self._starts_command(token):
                return self._test(depth + 1)
        return None

    def _test(self, depth: int) -> str:
        """A plain comparison is kept as one with `[`, since it may decide what a script does."""
        if plain := _PLAIN_TEST.match(self._text, self._at):
            self._at = plain.end()
            quoted = re.sub(r"(?<= )\$\S+", r'"\g<0>"', plain[1])  # `[[` splits no word
            quoted = re.sub(_CHOICE, r"=~ '\1'", quoted)
            tests = "[" + re.sub(r"&&|\|\|", r"] \g<0> [", quoted) + " ]"
            code = _Scanner(tests, self._heredocs).code(depth, closes=False)
            return f"{{ {code}; }}" if tests.count("[") > 1 else code
        return '[[ "' + "".join(self._commands_until(_IN_TEST, "]]", depth)) + '" ]]'

    def _comparison(self) -> str | None:
        """So is one in arithmetic, such as `(( $# > 0 ))`."""
        plain = _PLAIN_ARITHMETIC.match(self._text, self._at)
        if not (plain and self._starts_command("((")):
            return None
        self._at = plain.end()
        name, sign, number = plain.groups()
        if name == "#" or name.isdecimal():
            value = ("$" if "$" in plain[0] else "") + name
        else:
            value = f"${{{name}:-0}}"
        return f"""'[' "{value}" {_AS_IN_TEST[sign or "!="]} {number or 0} ] """

    def _redirection(self, token: str, depth: int) -> str | None:
        """Also the end of a line, after which the bodies of its heredocs come."""
        match token:
            case "<<":
                return self._heredoc_marker()
            case "<>":
                return ">>"
            case "\n":
                self._read_bodies(in_substitution=depth > 0)
                return token
        return f"<{HERE_STRING_MARK}" if token.startswith("<<<") else None

    def _word_part(self, token: str) -> str | None:
        """Words that the grammar would take for syntax, and comments."""
        if token[0] == "\\":
            return self._escaped_start(token)
        match token:
            case "[" if self._starts_command(token):
                return "'['"
            case "#" if self._starts_word(token):
                self._take(_REST_OF_LINE)
                return ""
            case "=" | "==" | "=~":
                return f"'{token}'"
            case "$" if self._text.startswith('"', self._at):
                return ""
            case _ if token.startswith("time") and self._starts_command(token):
                return ""
            case _ if token[0] in "@+?*" or (token[0] == "!" and not self._starts_command(token)):
                return f"*{VAGUE}"
        return None

    def _escaped_start(self, token: str) -> str | None:
        if token in ("\\\n", "\\'") or not self._starts_word(token):
            return None
        return token[-1] if token[-1].isalpha() else f"'{token[-1]}'"

    def _expansion(self, token: str, depth: int) -> str:
        match token:
            case "$(":
                return self._substitution(self.code(depth + 1, closes=True))
            case "$((":
                return self._double_parenthesis("$", depth + 1)
            case "${":
                return self._braces(depth + 1)
            case "`":
                inner = re.sub(r"\\([`$\\])", r"\1", self._take(_BACKTICK_REST).group(1))
                code = _Scanner(inner, self._heredocs).code(depth + 1, closes=False)
                return self._substitution(code + ")")
            case "$" if _PARAMETER.match(self._text, self._at):
                return token + self._take(_PARAMETER).group()
            case "$":
                return "\\$"
            case "\\\n":
                return ""
        return token

    @staticmethod
    def _substitution(code: str) -> str:
        if code.strip() == ")":
            return "$(:)"
        return "$( " + code if code.startswith("(") else "$(" + code

    def _braces(self, depth: int) -> str:
        start = self._at
        commands = self._commands_until(_IN_BRACES, "}", depth)
        typed = self._text[start : self._at - 1].replace("BASH_SOURCE[0]", "BASH_SOURCE")
        if not commands and (simpler := _REQUIRED_OR_QUOTED.fullmatch(typed)):
            typed = "".join(filter(None, simpler.groups()))
        return (
            "${" + (typed if _PLAIN_EXPANSION.fullmatch(typed) else "_:+" + "".join(commands)) + "}"
        )

    def _double_parenthesis(self, prefix: str, depth: int) -> str:
        """Arithmetic, or else a subshell that opens another."""
        start = self._at
        if start not in self._not_arithmetic:
            commands = self._commands_until(_IN_ARITHMETIC, ")", depth)
            if self._text.startswith(")", self._at):
                self._at += 1
                if self._text[max(0, start - 20) : start - 2].rstrip().endswith("for"):
                    return "((" + "+".join(commands) + ";;))"
                return (
                    "${_:+" + "".join(commands) + "}"
                    if prefix
                    else f"(({'+'.join(commands) or 0}))"
                )
            self._not_arithmetic.add(start)
        self._at = start - 1
        return f"{prefix}( {self.code(depth, closes=True)}"

    def _commands_until(self, tokens: re.Pattern[str], end: str, depth: int) -> list[str]:
        """The substitutions in text that otherwise does nothing."""
        check_nesting(depth)
        parts: list[str] = []
        open_parentheses = 0
        while (token := self._next(tokens, []).strip()) != end or open_parentheses:
            if not token:
                raise Unparsable
            if token in "()":
                open_parentheses += 1 if token == "(" else -1
                check_nesting(depth + open_parentheses)
            elif token == '"':
                parts.append("${_:+" + token + self.quoted(depth) + "}")
            else:
                parts.append(self._expansion(token, depth))
        return [part for part in parts if "$(" in part and not part.startswith("'")]

    def _starts_command(self, token: str) -> bool:
        start = self._at - len(token)
        return bool(_BEFORE_COMMAND.search(self._text, max(0, start - 100), start))

    def _starts_word(self, token: str) -> bool:
        start = self._at - len(token)
        return start == 0 or self._text[start - 1] in " \t\n;&|("

    def _heredoc_marker(self) -> str:
        dash, marker = self._take(_MARKER).groups()
        delimiter = re.sub(r"""['"\\]""", "", marker)
        heredoc = Heredoc(delimiter, expands=delimiter == marker, strips_tabs=bool(dash))
        self._heredocs.append(heredoc)
        self._waiting.append(heredoc)
        return f"<{HEREDOC_MARK}{len(self._heredocs) - 1}"

    def _read_bodies(self, in_substitution: bool) -> None:
        for heredoc in self._waiting:
            indent = r"\t*" if heredoc.strips_tabs else ""
            ending = r"(?:\r?\n|\r?\Z|(?=\)))" if in_substitution else r"(?:\r?\n|\r?\Z)"
            closing = re.compile(f"^{indent}{re.escape(heredoc.delimiter)}{ending}", re.MULTILINE)
            found = closing.search(self._text, self._at)
            heredoc.body = self._text[self._at : found.start() if found else None]
            if heredoc.strips_tabs:
                heredoc.body = re.sub(r"(?m)^\t+", "", heredoc.body)
            self._at = found.end() if found else len(self._text)
        self._waiting.clear()
