"""The values that a command line is taken apart into, and the stated limits on it."""

import posixpath
import re
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from compass.model.effect import Host

MAX_COMMAND_CHARS = 1_000_000
MAX_CODE_CHARS = 100_000  # not counting the heredoc bodies in which nothing is expanded
MAX_PYTHON_CHARS = 50_000  # outside strings; Python parses with every other thread stopped
MAX_SCRIPT_TOKENS = 50_000  # in JavaScript, Perl, Ruby or PHP; a string is one
MAX_NESTING = 40
MAX_STEPS = 5_000
MAX_REPEATED_CHARS = 400_000  # in the bodies of functions and loops, each time that they run
MAX_PARSE_SECONDS = 0.5  # of CPU time; the longest valid command takes under half of it
MAX_SCRIPT_SECONDS = 0.4  # of CPU time, for all the scripts behind one call
MAX_PIPES = 2_000  # the parser's memory grows with the square of a broken pipeline's length

# Private-use characters, so that they pass unharmed through a nested `sh -c`.
UNKNOWN = "\ue000"  # stands for text that only running the command would reveal
VAGUE = "\ue001"  # marks a pattern that is wider than the real files

ANY_VARIABLE = {UNKNOWN: UNKNOWN}  # in an environment, once something unread may have added to it

_SET_BY_TOOLS = re.compile(
    r"(?:BASH|ZSH|MAKE|OPT|HOST|FUNC|PIPE|EPOCH|SH|PS\d|NPM_|PNPM_|npm_|_)\w*|\w*TYPE|E?UID|PPID|GROUPS"
    r"|S?RANDOM|SECONDS|LINE(?:NO|S)|COLUMNS|IFS|REPLY|OLDPWD|MFLAGS|CPP|INIT_CWD|NODE|VIRTUAL_ENV"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=(?!=)")
_TEXT_SIGNS = re.compile(r"""[\s()"'`;]|\{[^{]*[:=]""")


class Unparsable(Exception):
    """The text is not shell that Compass can read."""


class OverLimit(Exception):
    """The message completes "The command …"."""


def check_code_length(length: int) -> None:
    if length > MAX_CODE_CHARS:
        raise OverLimit(f"has more than {MAX_CODE_CHARS:,} characters outside literal heredocs")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise OverLimit(f"is nested more than {MAX_NESTING} levels deep")


@dataclass(eq=False, slots=True)
class Source:
    """One piece of shell code: the command itself, or a script inside it."""

    code: bytes


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # after expansion and without quotes
    span: Span | None = None  # where it was typed

    def with_text(self, text: str) -> "Word":
        return Word(text, self.span)

    @property
    def is_assignment(self) -> bool:
        return bool(_ASSIGNMENT.match(self.text))

    @property
    def may_be_text(self) -> bool:
        """Whether it looks like prose, code or data, and not like a name, a path or an option."""
        return bool(_TEXT_SIGNS.search(self.text))


@dataclass(frozen=True, slots=True)
class Place:
    """Where a command runs."""

    cwd: str
    host: Host | None = None  # None on this machine
    remote: bool = False

    def path(self, text: str) -> str:
        """An absolute path, which may hold UNKNOWN and VAGUE."""
        marker = VAGUE if VAGUE in text or VAGUE in self.cwd else ""
        joined = posixpath.join(self.cwd.replace(VAGUE, ""), text.replace(VAGUE, ""))
        return "/" + posixpath.normpath(joined).lstrip("/") + marker

    def inside(self, folder: str) -> "Place":
        return replace(self, cwd=self.path(folder))


@dataclass(frozen=True, slots=True)
class Invocation:
    """One program with its arguments."""

    words: tuple[Word, ...]
    place: Place
    stdin: str | None = None  # None where nothing is fed to it
    env: Mapping[str, str] = field(default_factory=dict)
    stdin_file: str = ""  # as `<` names it

    @property
    def program(self) -> str:
        return self.words[0].text.rpartition("/")[2]

    @property
    def argv(self) -> tuple[str, ...]:
        return tuple(shown(word.text) for word in self.words)


@dataclass(frozen=True, slots=True)
class Redirection:
    """Output sent to a file."""

    path: str
    place: Place
    appends: bool
    content: str


@dataclass(slots=True)
class Script:
    """All that a command line would run and redirect, in order."""

    source: Source
    steps: list[Invocation | Redirection] = field(default_factory=list)
    wrappers: list[Invocation] = field(default_factory=list)
    detaches: bool = False  # it starts something with `&`
    nested: dict[Span, Source] = field(default_factory=dict)  # words that are scripts themselves
    text: list[Span] = field(default_factory=list)  # here-strings and other inline text
    carriers: list[Word] = field(default_factory=list)  # values stored for later use
    steps_read: int = 0  # those whose changes are known by now
    has_unknown_wrapper: bool = False  # which may do more than run its command


def shown(text: str) -> str:
    return text.replace(UNKNOWN, "*").replace(VAGUE, "")


def is_known(text: str) -> bool:
    return UNKNOWN not in text and VAGUE not in text


def is_unset(name: str, *known: Collection[str]) -> bool:
    """`known` are the names that are set, or may be."""
    if not name.isidentifier() or _SET_BY_TOOLS.fullmatch(name):
        return False
    return not any(name in names or UNKNOWN in names for names in known)


@dataclass(slots=True)
class Arguments:
    options: dict[str, list[Word]] = field(default_factory=dict)  # each with its values
    operands: list[Word] = field(default_factory=list)
    separator: int | None = None  # how many operands came before `--`

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.operands]

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def values(self, *names: str) -> list[Word]:
        return [value for name in names for value in self.options.get(name, ())]

    def value(self, *names: str) -> str | None:
        values = self.values(*names)
        return values[-1].text if values else None


def split_arguments(
    words: Sequence[Word],
    valued: Collection[str] = (),
    *,
    clusters: bool = True,
    attached: Collection[str] = (),
    stop_at_operand: bool = False,
) -> Arguments:
    """`valued` options take a value; `attached` ones only in the same word, as in `-i.bak`.

    With `clusters`, `-rf` means `-r -f`.
    """
    arguments = Arguments()
    remaining = deque(words)
    while remaining:
        word = remaining.popleft()
        if word.text == "--":
            arguments.separator = len(arguments.operands)
            break
        if len(word.text) < 2 or word.text[0] != "-":
            arguments.operands.append(word)
            if stop_at_operand:
                break
            continue
        for name, value in _options_in(word.text, valued, clusters, attached):
            values = arguments.options.setdefault(name, [])
            if value is not None:
                values.append(word.with_text(value))
            elif name in valued and _is_followed_by_value(name, remaining):
                values.append(remaining.popleft())
    arguments.operands += remaining
    return arguments


def _is_followed_by_value(name: str, following: Sequence[Word]) -> bool:
    """Docker's `-f` names a file in `compose`, but not in `prune -f --volumes`."""
    return bool(following) and not (name == "-f" and following[0].text.startswith("--"))


def _options_in(
    text: str, valued: Collection[str], clusters: bool, attached: Collection[str]
) -> list[tuple[str, str | None]]:
    name, equals, value = text.partition("=")
    if not clusters or text[1] == "-" or name in valued:
        return [(name, value if equals else None)]
    options: list[tuple[str, str | None]] = []
    for index, letter in enumerate(text[1:], start=2):
        if f"-{letter}" in valued or f"-{letter}" in attached:
            return [*options, (f"-{letter}", text[index:] or None)]
        options.append((f"-{letter}", None))
    return [*options, (name, None)] if len(name) > 2 else options
