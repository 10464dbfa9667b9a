"""The index's own words. The status line uses them, so this imports next to nothing."""

import re
import sqlite3
import time
from contextlib import closing

from compass.base.text import printable

IDS_PER_SECOND = 1_000_000
FLAG_SECONDS = 12 * 3600
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: each character counts as a word


def first_id_at(moment: float) -> int:
    return int(moment) * IDS_PER_SECOND


def facet(name: str, value: str = "") -> str:
    """The index's word for a filter's value, as the view `check_text` spells it."""
    return f'"§filter§{name}{printable(value).encode().hex()}"'


def word_parts(text: str) -> str:
    """The words in the text that the index would not find by itself."""
    return " ".join(dict.fromkeys(re.findall(rf"[A-Z](?<=[a-z][A-Z])[a-z]+|[{UNSPACED}]", text)))


REVIEWED = (facet("mark", "right"), facet("mark", "wrong"), facet("undone"))


def count_open_flags(database_uri: str, project: str, session: str | None) -> int:
    """A session's flags, or else the project's recent ones, less those marked or undone."""
    whose = facet("session", session) if session else facet("project", project)
    seen = " OR ".join(REVIEWED)
    query = f"({facet('flagged')} AND {facet('source', 'live')} AND {whose}) NOT ({seen})"
    since = 0 if session else first_id_at(time.time() - FLAG_SECONDS)
    with closing(sqlite3.connect(f"{database_uri}?mode=ro", timeout=0.05, uri=True)) as connection:
        (count,) = connection.execute(
            "SELECT count(*) FROM check_index WHERE check_index MATCH ? AND rowid >= ?",
            (query, since),
        ).fetchone()
    return int(count)
