"""Outside text as text. Textual reads a plain `str` as markup, which swallows `[slug]`."""

from rich.cells import cell_len
from textual.content import Content

from compass.base.text import head_and_tail, one_line, printable


def literal(text: str, style: str = "") -> Content:
    content = Content(printable(text).expandtabs(4))
    return content.stylize(style) if style else content


def fitted(text: str, width: int, style: str = "") -> Content:
    """One line of at most `width` cells, cut in the middle, where a path says least."""
    text, limit = one_line(text), width
    while cell_len(head_and_tail(text, limit)) > max(width, 0):
        limit -= 1
    return literal(head_and_tail(text, limit), style)


def spread(left: Content, right: Content, width: int) -> Content:
    """A line with `right` at its right edge. `left` gives way if both don't fit."""
    room = max(0, width - right.cell_length - (1 if right else 0))
    left = left.truncate(room, ellipsis=True) if room else Content()
    return left + " " * max(0, width - left.cell_length - right.cell_length) + right
