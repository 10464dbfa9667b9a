"""Making outside text fit to stand between a prompt's tags."""

import re
from collections.abc import Iterable
from functools import lru_cache

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, one_line, printable

STRIPPED = "[STRIPPED]"
LINE_CHARS = 400
# Of a huge text only the ends are sanitised. The margin keeps a secret that is split by this
# first cut far from the part that is sent.
_MARGIN_CHARS = 100_000
_RECURRING_CHARS = 400_000

# A model reads these though a person sees nothing. The joiners that scripts and emoji need stay.
_INVISIBLE = re.compile("[\u00ad\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")


class Sanitiser:
    def __init__(self, tags: Iterable[str], strip_sequences: Iterable[str]) -> None:
        names = "|".join(map(re.escape, tags))
        # A tag counts however it is spaced, and with attributes or no closing bracket.
        tag = rf"<\s*+/?\s*+(?:{names})\b(?:\s*+/?>)?"
        longest_first = sorted(filter(None, strip_sequences), key=len, reverse=True)
        self._forbidden = re.compile("|".join([tag, *map(re.escape, longest_first)]), re.IGNORECASE)

    def clean(self, text: str) -> str:
        return _clean(text, self._forbidden)

    def recurring(self, text: str) -> str:
        """`clean`, remembered, for the messages and house rules that come with every write."""
        return _clean_once(text, self._forbidden)

    def excerpt(self, text: str, limit: int) -> str:
        ends = head_and_tail(text, 2 * limit + _MARGIN_CHARS)
        return head_and_tail(self.clean(ends).strip(), limit)

    def line(self, text: str, limit: int = LINE_CHARS) -> str:
        # Cleaned as it stands too, since some secrets are known by their line breaks.
        return self.excerpt(one_line(self.clean(head_and_tail(text, _MARGIN_CHARS))), limit)

    def lines(self, lines: Iterable[str], limit: int) -> str:
        # Cleaned again once joined, since a tag could start on one line and end on the next.
        return self.clean("\n".join(self.line(line, limit) for line in lines))


def _clean(text: str, forbidden: re.Pattern[str]) -> str:
    # Hidden characters go first, or one of them could split a tag or a secret.
    visible = _INVISIBLE.sub("", printable(text))
    return forbidden.sub(STRIPPED, mask_secrets(visible))


@lru_cache(maxsize=1024)
def _clean_once(text: str, forbidden: re.Pattern[str]) -> str:
    return _clean(head_and_tail(text, _RECURRING_CHARS), forbidden).strip()
