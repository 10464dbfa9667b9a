"""Filters, and their form as a query of the full-text index."""

import re
from dataclasses import dataclass

from compass.gate.verdict import Outcome
from compass.store.check import Mark, Source
from compass.text import printable

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: each character counts as a word
_INNER_WORD = re.compile(rf"(?<=[a-z])[A-Z][a-z]+|[{_UNSPACED}]")
_SEARCH_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


@dataclass(frozen=True, slots=True)
class Filter:
    source: Source = "live"
    search: str = ""
    project: str | None = None
    session: str | None = None
    outcome: Outcome | None = None
    reason: str | None = None
    resolution: str | None = None
    mark: Mark | None = None
    since: float | None = None  # Unix time, to the second
    until: float | None = None  # exclusive


def word_parts(text: str) -> str:
    """The words in the text that the index would not find by itself."""
    return " ".join(dict.fromkeys(_INNER_WORD.findall(text)))


def facet(name: str, value: str) -> str:
    """The index's word for a filter's value, as the view `check_text` spells it."""
    return f'"§{name}{printable(value).encode().hex()}"'


def match_expression(wanted: Filter) -> str:
    facets = {
        "source": wanted.source,
        "project": wanted.project,
        "session": wanted.session,
        "outcome": wanted.outcome,
        "reason": wanted.reason,
        "resolution": wanted.resolution,
        "mark": wanted.mark,
    }
    terms = [facet(name, value) for name, value in facets.items() if value is not None]
    terms += [f'"{word}"*' for word in _SEARCH_WORD.findall(wanted.search)]
    return " AND ".join(terms)
