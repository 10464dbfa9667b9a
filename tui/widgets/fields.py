"""Labelled rows, as every page of details has them."""

from collections.abc import Iterable, Iterator

from textual.content import Content

from compass.tui.widgets.literal import literal
from compass.tui.widgets.text_pane import Row, hanging

LABEL_WIDTH = 9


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


def rule(start: Content, width: int, action: str = "") -> Row:
    return Row(start + literal("─" * (width - start.cell_length), "$border-blurred"), action)
