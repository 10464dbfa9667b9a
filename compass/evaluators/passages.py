"""Making outside text fit a prompt: cleaning it, and choosing the passages that bear on a write."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, one_line, printable

PASSAGE_CHARS = 300

_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}|[^\W\d_A-Za-z]{2,}")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s)$")
_STEM_CHARS = 6
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_STARTS_PASSAGE = re.compile(rf"{_ITEM.pattern}|\s*(?:[#|>]|```|[A-Z])")
# These only rank passages. The model decides what a passage means.
_SOUNDS_LIKE_RULE = re.compile(
    r"\b(?:never|always|(?:do|must|should|may) not|(?:do|must|should)n['’]?t|must|avoid|only"
    r"|forbidden|not allowed|without asking|ask (?:me|first|before)|alone|off.limits|hands off"
    r"|non.goals?|out of scope|feel free|you (?:may|can))\b",
    re.IGNORECASE,
)
STRIPPED = "[STRIPPED]"
LINE_CHARS = 400
# Of a huge text only the ends are sanitised. The margin keeps a secret that is split by this
# first cut far from the part that is sent.
_MARGIN_CHARS = 100_000
_RECURRING_CHARS = 400_000

# A model reads these though a person sees nothing. The joiners that scripts and emoji need stay.
_INVISIBLE = re.compile("[\u00ad\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    heading: str  # of its section, or the line that opens its list, such as "Never:"
    terms: frozenset[str]
    is_rule: bool


def terms_in(text: str) -> frozenset[str]:
    """Rough stems, so that "pushing" meets `git push` and "migrations" meets `migrate.py`."""
    return frozenset(_ENDING.sub("", word.lower())[:_STEM_CHARS] for word in _WORD.findall(text))


def choose(
    texts: Sequence[str],
    about: frozenset[str],
    limit: int,
    *,
    rules_only: bool = False,
    known: Iterable[str] = (),
) -> list[str]:
    """What is kept of each text, in its own order, within `limit` characters in all.

    A passage counts for more if it sounds like a rule, and if it shares rare words with `about`.
    Among equals, later texts go first. `rules_only` leaves out what doesn't sound like a rule.
    Passages that are `known` are left out too.
    """
    split = [_passages(text) for text in texts]
    kept: list[dict[int, Passage]] = [{} for _ in texts]
    seen = set(known)
    headings: set[tuple[int, str]] = set()
    for source, place in _ranked(split, about, rules_only):
        passage = split[source][place]
        cost = len(passage.text) + 1
        if (source, passage.heading) not in headings:
            cost += len(passage.heading) + 1
        if cost <= limit and passage.text not in seen:
            limit -= cost
            kept[source][place] = passage
            seen.add(passage.text)
            headings.add((source, passage.heading))
    return [_joined([passages[place] for place in sorted(passages)]) for passages in kept]


def _ranked(
    split: list[tuple[Passage, ...]], about: frozenset[str], rules_only: bool
) -> list[tuple[int, int]]:
    found = [
        (source, place, passage.is_rule, passage.terms & about)
        for source, passages in enumerate(split)
        for place, passage in enumerate(passages)
        if passage.is_rule or not rules_only
    ]
    rarity = _rarity([shared for *_, shared in found])
    order = sorted(
        (-_weight(is_rule, map(rarity.__getitem__, shared)), -source, place)
        for source, place, is_rule, shared in found
    )
    return [(-source, place) for _, source, place in order]


def _rarity(terms_of_passages: list[frozenset[str]]) -> dict[str, float]:
    frequency = Counter(term for terms in terms_of_passages for term in terms)
    return {term: math.log(1 + len(terms_of_passages) / count) for term, count in frequency.items()}


def _weight(is_rule: bool, rarities: Iterable[float]) -> float:
    bearing = math.fsum(rarities)
    # A rule that names nothing of this write may still cover it: "ask before any change".
    return 3 + 3 * bearing if is_rule else bearing


def _joined(passages: list[Passage]) -> str:
    lines, heading = [], ""
    for passage in passages:
        if passage.heading and passage.heading != heading:
            lines.append(passage.heading)
        heading = passage.heading
        lines.append(passage.text)
    return "\n".join(lines)


@lru_cache(maxsize=1024)
def _passages(text: str) -> tuple[Passage, ...]:
    passages: list[Passage] = []
    section = opening = ""
    blocks = _blocks(text)
    for block, following in zip(blocks, [*blocks[1:], ""], strict=False):
        if block.startswith("#"):
            section, opening = head_and_tail(block, 80), ""
        elif block.rstrip("*_").endswith(":") and _ITEM.match(following) and len(block) < 160:
            opening = block
        else:
            opening = opening if _ITEM.match(block) else ""
            heading = opening or section
            for piece in _pieces(block):
                whole = f"{heading} {piece}"
                is_rule = bool(_SOUNDS_LIKE_RULE.search(whole))
                passages.append(Passage(piece, heading, terms_in(whole), is_rule))
    return tuple(passages)


def _blocks(text: str) -> list[str]:
    """Paragraphs and list items, with lines that were only wrapped joined again."""
    blocks: list[list[str]] = []
    is_open = False
    for line in text.splitlines():
        if words := line.split():
            if not is_open or _STARTS_PASSAGE.match(line):
                blocks.append([])
            blocks[-1] += words
        is_open = bool(words) and not words[0].startswith("#")
    return [" ".join(block) for block in blocks]


def _pieces(block: str) -> list[str]:
    """Sentences stay together while they fit, since a rule's exception often follows it."""
    pieces: list[str] = []
    for sentence in filter(None, _SENTENCE_END.split(block)):
        if pieces and len(pieces[-1]) + len(sentence) < PASSAGE_CHARS:
            pieces[-1] += f" {sentence}"
        else:
            starts = range(0, len(sentence), PASSAGE_CHARS)
            pieces += [sentence[start : start + PASSAGE_CHARS] for start in starts]
    return pieces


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
