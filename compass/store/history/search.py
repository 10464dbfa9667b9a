"""Filters, and the full-text index that answers them."""

import re
import sqlite3
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from compass.model.verdict import Mark, Outcome, Source
from compass.model.workspace import DEFAULT_AGENT
from compass.store.database import Database
from compass.store.history.facets import REVIEWED, UNSPACED, facet, first_id_at

ALL_COLUMNS = "*, (SELECT text FROM prefixes WHERE hash = prefix_hash) AS prefix"
_LAST_ID = 2**63 - 1
_LONGEST_INDEXED_PREFIX = 8
_MOST_COMPLETIONS = 32

_SEPARATORS = "_\u19b0-\u19c9\u1cf2\u1cf3"  # to SQLite, though Python counts them as letters
_SEARCH_WORD = re.compile(rf"(?=\w)[{UNSPACED}]|[^\W{_SEPARATORS}{UNSPACED}]+")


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
    flagged: bool | None = None
    agent: str | None = None
    turn: str | None = None
    in_doubt: bool = False  # only holds and flags
    unreviewed: bool = False  # neither marked nor undone


def find(
    database: Database,
    wanted: Filter,
    limit: int,
    *,
    before: int | None = None,
    any_of: Sequence[str] = (),
    columns: str = ALL_COLUMNS,
) -> list[sqlite3.Row]:
    """The newest rows that match the filter and, if any are given, one of the index's words."""
    words = dict.fromkeys(_SEARCH_WORD.findall(unicodedata.normalize("NFC", wanted.search)))
    if wanted.search.strip() and not words:
        return []
    terms = _facets(wanted) + [_starting_with(database, word) for word in words]
    if wanted.in_doubt:
        terms.append(_either([facet("outcome", "hold"), facet("flagged")]))
    if any_of:
        terms.append(_either(any_of))
    query = " NOT ".join([f"({' AND '.join(terms)})", *_unwanted_facets(wanted)])
    low = 0 if wanted.since is None else first_id_at(wanted.since)
    high = _LAST_ID if wanted.until is None else first_id_at(wanted.until)
    return database.query(
        f"SELECT {columns} FROM checks WHERE id IN (SELECT rowid FROM check_index"
        " WHERE check_index MATCH ? AND rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?)"
        " ORDER BY id DESC",
        (query, low, high if before is None else min(high, before), limit),
    )


def _facets(wanted: Filter) -> list[str]:
    values = {
        "source": wanted.source,
        "project": wanted.project,
        "session": wanted.session,
        "outcome": wanted.outcome,
        "reason": wanted.reason,
        "resolution": wanted.resolution,
        "mark": wanted.mark,
        "turn": wanted.turn,
        "flagged": "" if wanted.flagged else None,
        "agent": None if wanted.agent == DEFAULT_AGENT else wanted.agent,
    }
    return [facet(name, value) for name, value in values.items() if value is not None]


def _unwanted_facets(wanted: Filter) -> list[str]:
    """Rows from before flags and agents have no word for either."""
    unwanted = {"flagged": wanted.flagged is False, "otheragent": wanted.agent == DEFAULT_AGENT}
    facets = [facet(name) for name, applies in unwanted.items() if applies]
    return [*facets, *REVIEWED] if wanted.unreviewed else facets


def _starting_with(database: Database, start: str) -> str:
    # For a prefix that it has not indexed, SQLite reads every match before it gives the first.
    if len(start) > _LONGEST_INDEXED_PREFIX and (words := _completions(database, start.lower())):
        return _either([f'"{word}"' for word in words])
    return f'"{start}"*'


def _completions(database: Database, start: str) -> list[str] | None:
    """The indexed words with this start, or None if there are many."""
    words: list[str] = []
    while len(words) < _MOST_COMPLETIONS:
        after = words[-1] + " " if words else start
        rows = database.query("SELECT term FROM check_words WHERE term >= ? LIMIT 1", (after,))
        if not rows or not rows[0]["term"].startswith(start):
            return words
        words.append(rows[0]["term"])
    return None


def _either(terms: Sequence[str]) -> str:
    return f"({' OR '.join(terms)})"
