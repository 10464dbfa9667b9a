"""Lines of text: outside text kept literal, and rows with their labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from rich.cells import cell_len
from textual.content import Content
from textual.style import Style

from compass.base.text import head_and_tail, one_line, printable

LABEL_WIDTH = 9


@dataclass(frozen=True, slots=True)
class Row:
    content: Content
    action: str = ""  # what a click on it runs


Layout = Callable[[int], Iterable[Row]]
BLANK = Row(Content())


def hanging(label: Content, text: Content, width: int, action: str = "") -> Iterator[Row]:
    """The text wrapped beside its label."""
    indent = label.cell_length
    for line in text.wrap(max(width - indent, 8)) or [Content()]:
        yield Row(label + line, action)
        label = Content(" " * indent)


def paragraph(text: Content, width: int) -> Iterator[Row]:
    return hanging(Content(), text, width)


def literal(text: str, style: str = "") -> Content:
    content = Content(printable(text).expandtabs(4))
    return content.stylize(style) if style else content


def fitted(text: str, width: int, style: str = "") -> Content:
    """One line of at most `width` cells, cut in the middle, where a path says least."""
    text, limit = one_line(text), width
    while cell_len(head_and_tail(text, limit)) > max(width, 0):
        limit -= 1
    return literal(head_and_tail(text, limit), style)


def column(text: str, width: int, style: str = "") -> Content:
    return fitted(text, width, style).truncate(width, pad=True)


def spread(left: Content, right: Content, width: int) -> Content:
    """A line with `right` at its right edge. `left` gives way if both don't fit."""
    room = max(0, width - right.cell_length - (1 if right else 0))
    left = left.truncate(room, ellipsis=True) if room else Content()
    return left + " " * max(0, width - left.cell_length - right.cell_length) + right


def label(text: str) -> Content:
    return literal(text.ljust(LABEL_WIDTH), "$text-muted")


def field(name: str, width: int, *entries: Content | str) -> Iterator[Row]:
    """Each entry on a row of its own, and the name beside the first. An empty one is left out."""
    for entry in filter(None, entries):
        text = literal(entry) if isinstance(entry, str) else entry
        yield from hanging(label(name), text, width)
        name = ""


def bullets(name: str, width: int, entries: Iterable[Content | str]) -> Iterator[Row]:
    texts = [literal(entry) if isinstance(entry, str) else entry for entry in entries]
    bullet = literal("• " if len(texts) > 1 else "", "$text-muted")
    for text in texts:
        yield from hanging(label(name) + bullet, text, width)
        name = ""


def fact_rows(facts: Mapping[str, str], width: int) -> Iterator[Row]:
    for name, text in facts.items():
        yield from hanging(literal(f"{name:<12}", "$text-muted"), literal(text), width)


def clickable(content: Content, action: str) -> Content:
    """For a `Bar`. Any other widget would underline it as a link."""
    return content.stylize(Style.from_meta({"@click": action}))


def rule(start: Content, width: int, action: str = "") -> Row:
    return Row(start + literal("─" * (width - start.cell_length), "$border-blurred"), action)


def gauge(score: float, threshold: float, width: int) -> Content:
    """`━━━━●────┃───`: the dot is the score, and the upright is the threshold."""
    last = max(width, 3) - 1
    dot, mark = round(score * last), round(threshold * last)
    if dot == mark:  # keep both visible, each on its true side
        step = -1 if score < threshold else 1
        dot, mark = (dot + step, mark) if 0 <= dot + step <= last else (dot, mark - step)
    cells = ["━" if cell < dot else "─" for cell in range(last + 1)]
    cells[dot], cells[mark] = "●", "┃"
    return (
        Content("".join(cells))
        .stylize("$border-blurred")
        .stylize(score_style(score, threshold), 0, dot + 1)
        .stylize("$text", mark, mark + 1)
    )


def score_style(score: float, threshold: float) -> str:
    return "$text-error" if score < threshold else "$text-success"
