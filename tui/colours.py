"""Keeping a theme's look on a terminal that has only 256 colours."""

from functools import cache, lru_cache

from rich.color import Color as RichColor
from rich.palette import Palette
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

FIRST_FIXED = 16  # the terminal's own scheme decides the ones before it


class NearestOf256(LineFilter):
    """Rich rounds each channel by itself, which turns a bluish grey into navy or teal."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text, style and _nearest_style(style)) for text, style, _ in segments]


@lru_cache(maxsize=1024)
def _nearest_style(style: Style) -> Style:
    return style + Style.from_color(_nearest(style.color), _nearest(style.bgcolor))


def _nearest(colour: RichColor | None) -> RichColor | None:
    if colour is None or colour.triplet is None:
        return colour
    return RichColor.from_ansi(FIRST_FIXED + _fixed_colours().match(colour.triplet))


@cache
def _fixed_colours() -> Palette:
    return Palette([RichColor.from_ansi(n).get_truecolor() for n in range(FIRST_FIXED, 256)])
