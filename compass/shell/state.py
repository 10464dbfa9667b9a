"""The state of a shell: its folder, variables and functions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from compass.shell.arguments import split_arguments
from compass.shell.expansion import BREAK
from compass.shell.model import UNKNOWN, VAGUE, Invocation, Place, Source, Word

_READ_VALUES = ("-d", "-n", "-N", "-p", "-t", "-u")


@dataclass(slots=True)
class Scope:
    place: Place
    variables: dict[str, str]
    functions: dict[str, tuple[Source, Node]] = field(default_factory=dict)
    pushed: tuple[Place, ...] = ()
    exported: frozenset[str] = frozenset()

    def copy(self) -> "Scope":
        return replace(self, variables=dict(self.variables), functions=dict(self.functions))

    def move_to(self, place: Place) -> None:
        self.variables |= {"OLDPWD": self.place.cwd, "PWD": place.cwd}
        self.place = place

    def set_parameters(self, words: Sequence[Word]) -> None:
        for name in [name for name in self.variables if name.isdecimal()]:
            del self.variables[name]
        self.variables |= {str(number): word.text for number, word in enumerate(words, start=1)}
        self.variables["@"] = self.variables["*"] = BREAK.join(word.text for word in words)

    @contextmanager
    def parameters(self, words: Sequence[Word]) -> Iterator[None]:
        earlier = [Word(text) for text in self.variables.get("@", UNKNOWN).split(BREAK)]
        self.set_parameters(words)
        yield
        self.set_parameters(earlier)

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
            case "read" | "mapfile" | "readarray":
                self._read(split_arguments(words, _READ_VALUES).texts, invocation.stdin)
            case "set" if words and words[0].text == "--":
                self.set_parameters(words[1:])
                return words[1:]
            case "shift":
                self.set_parameters([Word(UNKNOWN)])
        return ()

    def _read(self, names: list[str], stdin: str | None) -> None:
        lines = (stdin or "").splitlines()
        is_pattern = len(names) == len(lines) == 1 and ("*" in lines[0] or VAGUE in lines[0])
        self.variables |= dict.fromkeys(names, lines[0] if is_pattern else UNKNOWN)
