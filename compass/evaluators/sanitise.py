"""Making outside text fit to stand between a prompt's tags."""

import re
from collections.abc import Iterable

from compass.base.secrets import mask_secrets
from compass.base.text import printable

STRIPPED = "[STRIPPED]"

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
        # Hidden characters go first, or one of them could split a tag or a secret.
        visible = _INVISIBLE.sub("", printable(text))
        return self._forbidden.sub(STRIPPED, mask_secrets(visible))
