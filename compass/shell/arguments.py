"""Telling a program's options from its operands."""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from compass.shell.model import Word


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
