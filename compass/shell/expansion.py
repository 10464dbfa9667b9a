"""A shell's folder, variables and functions, and the arguments that they make of a word."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from tree_sitter import Node

from compass.shell.model import UNKNOWN, VAGUE, Invocation, Place, Source, Word, split_arguments
from compass.shell.syntax import text_of

_READ_VALUES = ("-d", "-n", "-N", "-p", "-t", "-u")

BREAK = "\ue003"  # between two arguments
_OPEN, _COMMA, _CLOSE = "\ue004", "\ue005", "\ue006"  # unquoted, so part of a brace list
_TO_BRACES = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_FROM_BRACES = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")
_BRACE_LIST = re.compile(f"{_OPEN}([^{_OPEN}{_COMMA}{_CLOSE}]*{_COMMA}[^{_OPEN}{_CLOSE}]*){_CLOSE}")
_MAX_ALTERNATIVES = 256
_MAX_VALUE_CHARS = 200_000  # `a=$a$a` doubles at every step

_EXPANSION = re.compile(r"\$\{?(\w+|[@*#])(\[[^]]*\])?(?:(:?[-=+?]|##?|%%?)(.*))?\}?", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


@dataclass(slots=True)
class Scope:
    place: Place
    variables: dict[str, str]
    functions: dict[str, tuple[Source, Node]] = field(default_factory=dict)
    pushed: tuple[Place, ...] = ()
    exported: frozenset[str] = frozenset()
    hidden: tuple[tuple[str, str | None], ...] = ()  # the values that `local` has put aside

    def copy(self) -> "Scope":
        return replace(self, variables=dict(self.variables), functions=dict(self.functions))

    def forget(self, names: Iterable[str]) -> None:
        self.variables |= dict.fromkeys(names, UNKNOWN)

    def changed_since(self, before: Mapping[str, str]) -> set[str]:
        return {name for name, _ in before.items() ^ self.variables.items()} - {"PWD", "OLDPWD"}

    def make_local(self, names: Iterable[str]) -> None:
        self.hidden += tuple((name, self.variables.get(name)) for name in names)

    def move_to(self, place: Place) -> None:
        self.variables |= {"OLDPWD": self.place.cwd, "PWD": place.cwd}
        self.place = place

    def start(self, env: Mapping[str, str], parameters: Sequence[Word]) -> None:
        """As a new shell does. The parameters are from $0 on."""
        self.variables |= env
        self.exported |= set(env)
        self.set_parameters(parameters[1:])
        name = parameters[0].text if parameters else UNKNOWN
        self.variables["0"] = self.variables["BASH_SOURCE"] = name

    def set_parameters(self, words: Sequence[Word]) -> None:
        for name in [name for name in self.variables if name.isdecimal() and name != "0"]:
            del self.variables[name]
        self.variables |= {str(number): word.text for number, word in enumerate(words, start=1)}
        self.variables["@"] = self.variables["*"] = BREAK.join(word.text for word in words)
        self.variables["#"] = UNKNOWN
        if UNKNOWN not in self.variables["@"]:
            self.variables |= dict.fromkeys(map(str, range(len(words) + 1, 10)), "")
            self.variables["#"] = str(len(words))

    def shift(self, count: str) -> bool:
        """False, and nothing is done, where the count is unknown."""
        if not re.fullmatch(r"\d{1,3}", count) or self.variables.get("@", UNKNOWN) == UNKNOWN:
            return False
        self.set_parameters(self.parameters()[int(count) :])
        return True

    def parameters(self) -> list[Word]:
        if self.variables.get("#") == "0":
            return []
        return [Word(text) for text in self.variables.get("@", UNKNOWN).split(BREAK)]

    @contextmanager
    def calling(self, words: Sequence[Word]) -> Iterator[None]:
        """A function, which has its own parameters and local variables."""
        earlier, outer = self.parameters(), self.hidden
        self.set_parameters(words)
        yield
        self.set_parameters(earlier)
        for name, value in reversed(self.hidden[len(outer) :]):
            if value is None:
                self.variables.pop(name, None)
            else:
                self.variables[name] = value
        self.hidden = outer

    def apply(self, invocation: Invocation) -> Sequence[Word]:
        """Carry out a builtin that changes the shell itself. Returns the words that it stores."""
        words = invocation.words[1:]
        match invocation.program:
            case "cd" | "pushd" if invocation.place.host == self.place.host:
                if invocation.program == "pushd":
                    self.pushed += (self.place,)
                folder = next(iter(split_arguments(words).texts), self.variables.get("HOME", ""))
                if folder == "-":
                    folder = self.variables.get("OLDPWD", UNKNOWN)
                self.move_to(self.place.inside(folder))
            case "popd" if self.pushed:
                self.move_to(self.pushed[-1])
                self.pushed = self.pushed[:-1]
            case "read" | "mapfile" | "readarray" as program:
                valued = _READ_VALUES if program == "read" else ("-d", "-n", "-u")
                self._read(split_arguments(words, valued).texts, invocation.stdin)
            case "set" if words and words[0].text == "--":
                self.set_parameters(words[1:])
                return words[1:]
            case "shift":
                self.set_parameters([Word(UNKNOWN)])
            case "printf" if words[1:] and words[0].text == "-v":
                self.forget([words[1].text])
        return ()

    def _read(self, names: list[str], stdin: str | None) -> None:
        lines = (stdin or "").splitlines()
        is_pattern = len(names) == len(lines) == 1 and ("*" in lines[0] or VAGUE in lines[0])
        self.variables |= dict.fromkeys(names, lines[0] if is_pattern else UNKNOWN)


class Expander:
    def __init__(self, variables: MutableMapping[str, str], run: Callable[[Node], str]) -> None:
        """`run` follows the commands in a node and returns what they would print."""
        self._variables = variables
        self._run = run

    def arguments(self, node: Node) -> list[str]:
        if text_of(node) == '"$@"' and self._variables.get("#") == "0":
            return []
        value = self._value(node, splits=True)
        if _OPEN not in value and BREAK not in value:
            is_dropped = not value and node.type in ("simple_expansion", "expansion")
            return [] if is_dropped else [self._tilde(value, node).translate(_FROM_BRACES)]
        return [
            self._tilde(argument, node).translate(_FROM_BRACES)
            for alternative in _alternatives(value)
            for argument in alternative.split(BREAK)
            if argument
        ]

    def text(self, node: Node) -> str:
        """The value where no splitting happens, as in an assignment."""
        if node.type == "array":
            return BREAK.join(text for item in node.named_children for text in self.arguments(item))
        value = self._tilde(self._value(node, splits=False), node).translate(_FROM_BRACES)
        return value if len(value) <= _MAX_VALUE_CHARS else UNKNOWN

    def _tilde(self, value: str, node: Node) -> str:
        if (value == "~" or value.startswith("~/")) and text_of(node).startswith(("~", "{")):
            return self._variables.get("HOME", UNKNOWN) + value[1:]
        return value

    def _value(self, node: Node, splits: bool) -> str:
        if (literal := _literal(node)) is not None:
            return literal
        match node.type:
            case "string":
                return self._double_quoted(node)
            case "concatenation" | "command_name":
                return "".join(self._value(part, splits) for part in node.children)
            case "variable_assignment":
                return "".join(self._value(part, splits=False) for part in node.children)
            case "simple_expansion" | "expansion":
                return _split(self._variable(node), splits)
            case "command_substitution":
                return _split(self._run(node).rstrip("\n"), splits)
            case "process_substitution":
                self._run(node)
                return "/dev/fd/63"
        self._run(node)
        return UNKNOWN

    def _double_quoted(self, node: Node) -> str:
        # The grammar leaves newlines out of a string's parts, so the text is cut from the source.
        raw, start = node.text or b"", node.start_byte
        at = raw.index(b'"') + 1
        parts = []
        for child in node.named_children:
            if child.type != "string_content":
                begin = raw.find(b"$", child.start_byte - start)
                parts += [_unescaped_in_quotes(raw[at:begin]), self._value(child, splits=False)]
                at = child.end_byte - start
        parts.append(_unescaped_in_quotes(raw[at:-1]))
        return "".join(parts) if sum(map(len, parts)) <= _MAX_VALUE_CHARS else UNKNOWN

    def _variable(self, node: Node) -> str:
        typed = text_of(node).strip()
        found = _EXPANSION.fullmatch(typed.removesuffix("}"))
        if "$(" in typed:
            self._run(node)
            return UNKNOWN
        if not found or found[2] not in (None, "[@]", "[*]"):
            return UNKNOWN
        name, _, operator, operand = found.groups()
        value = self._variables.get(name)
        if operator in ("-", ":-"):
            return value or self._default(operand)
        if operator in ("=", ":="):
            self._variables[name] = value or self._default(operand)
            return self._variables[name]
        if value is None or operator in ("+", ":+"):
            return UNKNOWN
        return _trimmed(value, operator, operand) if operator and operator[0] in "#%" else value

    def _default(self, typed: str) -> str:
        typed = re.sub(r"^~(?=/|$)", "$HOME", typed)
        return re.sub(r"\$(\w+)", lambda name: self._variables.get(name[1], UNKNOWN), typed)


def _literal(node: Node) -> str | None:
    """The value of a word that needs no variable and runs no command."""
    match node.type:
        case "word" | "number" | "variable_name" | "extglob_pattern" if not node.child_count:
            return _unquoted(text_of(node))
        case "raw_string":
            return text_of(node)[1:-1]
        case "ansi_c_string":
            return unescape(text_of(node)[2:-1])
        case "brace_expression":
            first, last = (int(text_of(end)[:9]) for end in node.named_children)
            if not 0 < last - first < _MAX_ALTERNATIVES:
                return UNKNOWN
            return _OPEN + _COMMA.join(map(str, range(first, last + 1))) + _CLOSE
    return None if node.is_named else text_of(node)


def unescape(text: str) -> str:
    """Apply backslash escapes, as `$'…'` and printf do."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        if code[0] == "x" and len(code) > 1:
            return chr(int(code[1:], 16))
        return _ESCAPED.get(code, escape[0])

    return _ESCAPE.sub(character, text)


def _unquoted(text: str) -> str:
    if "\\" not in text:
        return text.translate(_TO_BRACES)
    pieces = re.split(r"\\(.)", text, flags=re.DOTALL)
    return "".join(p if i % 2 else p.translate(_TO_BRACES) for i, p in enumerate(pieces))


def _unescaped_in_quotes(raw: bytes) -> str:
    text = raw.decode(errors="replace")
    return re.sub(r'\\([$`"\\])', r"\1", text) if "\\" in text else text


def _split(value: str, splits: bool) -> str:
    return re.sub(r"\s+", BREAK, value) if splits else value


def _alternatives(value: str) -> list[str]:
    finished: list[str] = []
    waiting = [value]
    while waiting:
        text = waiting.pop()
        if len(finished) + len(waiting) > _MAX_ALTERNATIVES:
            return [value[: value.index(_OPEN)] + UNKNOWN]
        if found := _BRACE_LIST.search(text):
            choices = reversed(found[1].split(_COMMA))
            waiting += [text[: found.start()] + choice + text[found.end() :] for choice in choices]
        else:
            finished.append(text)
    return finished


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """`${name%pattern}` and its kin."""
    if len(value) > 300 or len(pattern) > 30 or UNKNOWN in value:
        return UNKNOWN
    marker = VAGUE if VAGUE in value else ""
    value = value.replace(VAGUE, "")
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        cut = size if operator[0] == "#" else len(value) - size
        head, tail = value[:cut], value[cut:]
        removed, kept = (head, tail) if operator[0] == "#" else (tail, head)
        if fnmatchcase(removed, pattern):
            return kept + marker
    return value + marker
