"""Every check that Compass has made, live or in a replay."""

import hashlib
import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, printable
from compass.model.remembered import ALWAYS
from compass.model.verdict import (
    THRESHOLD_REASONS,
    UNCHECKED,
    Check,
    Mark,
    Sample,
    Source,
    Verdict,
    standing,
)
from compass.store.database import Database
from compass.store.history.facets import (
    FLAG_SECONDS,
    IDS_PER_SECOND,
    facet,
    first_id_at,
    word_parts,
)
from compass.store.history.search import ALL_COLUMNS, Filter, find

PAGE_SIZE = 200
PRUNE_BATCH = 100
TROUBLE_SECONDS = 15 * 60
ANSWERS = ("proceed", "always", "clarify", "redirect", "cancel", "never")
_SUMMARIES = ("check_days", "check_reasons", "check_scores")
TEXT_LIMIT = 4000
MOST_PATHS = 200  # each word costs the index nine entries, while a hook waits
_END_OF_PREFIX = "</house_rules>\n"
_LATEST_TIME = 2**33  # a transcript can claim any year, but ids and dates can't hold them all
STEPS = 100
_SETTLED_BY_THE_USER = ("concern_accepted", ALWAYS)
# The fields that have a column of the same name, by how they are stored.
_CHECK_VALUES = ("source", "resolution", "resolved_by", "mark", "intervention_id", "latency_ms")
_CHECK_NAMES = ("key", "agent", "project", "session_id", "turn", "tool_use_id", "tool_name")
_CHECK_TEXTS = ("operation", "target", "command", "request")
_VERDICT_VALUES = (
    *("outcome", "reason", "concern", "score", "stddev", "backend", "spared"),
    *("tokens", "output_tokens", "requests", "cost"),
)


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, record: Check) -> bool:
        """Store the record with its secrets masked. False if its key is already known."""
        return self.record_many([record]) == 1

    def record_many(self, records: Iterable[Check]) -> int:
        """Store the records in one transaction, and count those that were new."""
        rows = [(row_of(record, _kept_since(record)), record.verdict) for record in records]
        with self._database.transaction() as connection:
            return sum(_insert(connection, *row) for row in rows)

    def save_replay(self, records: Iterable[Check]) -> None:
        """Replace what earlier replays saved of these sessions, keeping the user's marks."""
        sessions: defaultdict[str, list[Check]] = defaultdict(list)
        for record in records:
            sessions[record.session_id].append(replace(record, source="replay"))
        # A transaction for each session, so that a running hook never waits long.
        for session, replayed in sessions.items():
            earlier = list(self.all(Filter("replay", session=session)))
            marks = {record.key: record.mark for record in earlier}
            rows = [
                row_of(replace(record, mark=marks.get(record.key)), _kept_since(record))
                for record in replayed
            ]
            with self._database.transaction() as connection:
                ids = [(record.id,) for record in earlier]
                connection.executemany("DELETE FROM checks WHERE id = ?", ids)
                for row, record in zip(rows, replayed, strict=True):
                    _insert(connection, row, record.verdict)

    def complete(self, key: str, verdict: Verdict) -> bool:
        """Give an unchecked write the verdict of its check behind. False if none awaits one."""
        columns = _verdict_columns(verdict)
        with self._database.transaction() as connection:
            _keep_prefix(connection, verdict, time.time())
            cursor = connection.execute(
                f"UPDATE checks SET {', '.join(f'{name} = ?' for name in columns)}"
                " WHERE source = 'live' AND key = ? AND reason = ?",
                (*columns.values(), printable(key), UNCHECKED),
            )
            return cursor.rowcount == 1

    def note_undo(
        self, turn: str, call_ids: Collection[str] | None = None, *, undone: bool = True
    ) -> None:
        """Note that these writes of a turn, or all of them, were taken back, or else redone."""
        rows = find(self._database, Filter(turn=turn), -1, columns="id, tool_use_id")
        changes = [(undone, id) for id, call_id in rows if call_ids is None or call_id in call_ids]
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE checks SET undone = ?1 WHERE id = ?2 AND undone != ?1", changes
            )

    def resolve(self, key: str, resolution: str | None, by: str | None) -> None:
        """Note how a live hold ended. A later call corrects an earlier one."""
        sql = "UPDATE checks SET resolution = ?, resolved_by = ? WHERE source = 'live' AND key = ?"
        with self._database.transaction() as connection:
            connection.execute(sql, (resolution, by, printable(key)))

    def mark(self, id: int, mark: Mark | None) -> None:
        with self._database.transaction() as connection:
            connection.execute("UPDATE checks SET mark = ? WHERE id = ?", (mark, id))

    def prune(self, retention_days: int) -> int:
        """Delete a batch of the checks past retention, and count them. 0 days keeps everything."""
        if not retention_days:
            return 0
        expired = self._database.query(
            "SELECT id FROM checks WHERE kept_since < ? ORDER BY kept_since LIMIT ?",
            (time.time() - retention_days * 86400, PRUNE_BATCH),
        )
        if expired:
            with self._database.transaction() as connection:
                connection.executemany("DELETE FROM checks WHERE id = ?", map(tuple, expired))
                for table in _SUMMARIES:
                    connection.execute(f"DELETE FROM {table} WHERE checks = 0")
                connection.execute(
                    "DELETE FROM prefixes WHERE kept_until_day * 86400"
                    " <= coalesce((SELECT min(kept_since) FROM checks), 1e18)"
                )
        return len(expired)

    def get(self, id: int) -> Check | None:
        return self._one("id = ?", id)

    def by_key(self, key: str) -> Check | None:
        return self._one("source = 'live' AND key = ?", printable(key))

    def of_turn(self, turn: str) -> list[Check]:
        """A live turn's records, oldest first."""
        return [_record_of(row) for row in reversed(find(self._database, Filter(turn=turn), -1))]

    def open_flags(self) -> list[Check]:
        """The recent ones that the user has neither marked nor undone, newest first."""
        return self.page(Filter(flagged=True, unreviewed=True, since=time.time() - FLAG_SECONDS))

    def count(self, filter: Filter, limit: int) -> int:
        """How many records match, up to the limit."""
        return len(find(self._database, filter, limit, columns="id"))

    def page(
        self, filter: Filter | None = None, before: int | None = None, limit: int = PAGE_SIZE
    ) -> list[Check]:
        """The newest matching checks that are older than the one with the id `before`."""
        rows = find(self._database, filter or Filter(), limit, before=before)
        return [_record_of(row) for row in rows]

    def older_ids(self, filter: Filter, before: int) -> list[int]:
        """The ids of the next page."""
        rows = find(self._database, filter, PAGE_SIZE, before=before, columns="id")
        return [row["id"] for row in rows]

    def all(self, filter: Filter | None = None) -> Iterator[Check]:
        """Every matching check, newest first, read a page at a time."""
        before = None
        while records := self.page(filter, before, 1000):
            yield from records
            before = records[-1].id

    def reviewed(self, filter: Filter | None = None, limit: int = 5000) -> list[Check]:
        """The newest checks that the user answered, marked or undid: calibration's input."""
        opinions = [facet("resolution", answer) for answer in ANSWERS] + [facet("undone")]
        opinions += [facet("mark", mark) for mark in ("right", "wrong")]
        return self._with_any(opinions, filter or Filter(), limit)

    def scored_as(
        self, filter: Filter, cells: Iterable[tuple[int, int, bool, bool]], limit: int
    ) -> list[Check]:
        """The newest checks with any of these: (score step, stddev step, held, flagged)."""
        return self._with_any([_cell_term(*cell) for cell in cells], filter, limit)

    def recent_sessions(self, filter: Filter) -> list[Check]:
        """The latest check of each session among the newest that match."""
        latest: dict[str, sqlite3.Row] = {}
        for row in find(self._database, filter, 2000):
            latest.setdefault(row["session_id"], row)
        return [_record_of(row) for row in latest.values()]

    def revision(self) -> tuple[int, ...]:
        """Differs from the last time if anything may have been written since, by any process."""
        (row,) = self._database.query("SELECT total_changes(), * FROM pragma_data_version")
        return tuple(row)

    def complete_session(self, source: Source, start: str) -> str:
        """The id itself if a session has it, or else the latest session's that starts with it."""
        for session in (facet("session", start), facet("session", start) + "*"):
            if records := self._with_any([session], Filter(source), 1):
                return records[0].session_id
        return start

    def evaluator_trouble(self, now: float | None = None, backend: str = "auto") -> str | None:
        """Why the latest model call failed, if it is recent and none has succeeded since.

        `backend` is the setting. The failure of an evaluator that the user has left is no trouble.
        """
        if backend == "local":
            return None
        rows = self._database.query(
            "SELECT project, backend, reason, spared, rationale,"
            " requests > 0 OR sent != '' AS asked"
            " FROM (SELECT * FROM checks WHERE id >= ? ORDER BY id DESC LIMIT 500)"
            " WHERE source = 'live' ORDER BY id DESC",
            (first_id_at((now or time.time()) - TROUBLE_SECONDS),),
        )
        gone_local = set()
        for row in rows:
            trouble = _trouble_in(row)
            if row["backend"] == "local" and row["spared"] is None:
                gone_local.add(row["project"])
            elif row["backend"] not in (None, "local"):
                is_left = backend not in ("auto", row["backend"]) or row["project"] in gone_local
                return None if is_left else trouble
            elif trouble:
                return None if row["project"] in gone_local else trouble
        return None

    def _one(self, condition: str, value: object) -> Check | None:
        rows = self._database.query(f"SELECT {ALL_COLUMNS} FROM checks WHERE {condition}", (value,))
        return _record_of(rows[0]) if rows else None

    def _with_any(self, words: list[str], filter: Filter, limit: int) -> list[Check]:
        return [_record_of(row) for row in find(self._database, filter, limit, any_of=words)]


def _trouble_in(row: sqlite3.Row) -> str | None:
    reason, spared = row["reason"], row["spared"]
    if "circuit_open" in (reason, spared):
        return "The model failed repeatedly, so the local evaluator is judging."
    if spared == "sampler_error":
        return "The model gave no answer, so the local evaluator judged."
    if reason == "sampler_error" or (reason == UNCHECKED and row["asked"]):
        return str(row["rationale"] or "The model gave no answer.")
    return None


def _cell_term(score: int, stddev: int, held: bool, flagged: bool) -> str:
    cell = facet("cell", f"{score},{stddev},{held:d}")
    return cell if held else f"({cell} {'AND' if flagged else 'NOT'} {facet('flagged')})"


def _kept_since(record: Check) -> float:
    return record.at if record.source == "live" else time.time()


def _insert(connection: sqlite3.Connection, row: dict[str, Any], verdict: Verdict) -> int:
    _keep_prefix(connection, verdict, row["kept_since"])
    first = first_id_at(row["at"])
    next_id = "(SELECT coalesce(max(id) + 1, ?1) FROM checks WHERE id >= ?1 AND id < ?2)"
    cursor = connection.execute(
        f"INSERT INTO checks (id, {', '.join(row)}) VALUES ({next_id}{', ?' * len(row)})"
        " ON CONFLICT (source, key) DO NOTHING",
        (first, first + IDS_PER_SECOND, *row.values()),
    )
    return cursor.rowcount


# A check as a row, and back


def row_of(record: Check, kept_since: float) -> dict[str, Any]:
    """Every column but the id, with secrets masked."""
    at = min(max(record.at, 0), _LATEST_TIME)
    texts = {name: _safe(getattr(record, name)) for name in _CHECK_TEXTS}
    paths = [_safe(path) for path in record.paths[:MOST_PATHS]]
    searched = [texts["target"], texts["command"], texts["request"], *paths]
    return {
        **{name: getattr(record, name) for name in _CHECK_VALUES},
        **{name: printable(getattr(record, name)) for name in _CHECK_NAMES},
        **texts,
        "at": at,
        "day": time.strftime("%Y-%m-%d", time.localtime(at)),
        "kept_since": kept_since,
        "undone": record.undone,
        "paths": json.dumps(paths, ensure_ascii=False),  # the index reads this text as it is
        "word_parts": word_parts(" ".join(searched)),
        **_verdict_columns(record.verdict),
    }


def _verdict_columns(verdict: Verdict) -> dict[str, Any]:
    score_step, stddev_step = steps_of(verdict)
    samples = [
        {
            "score": sample.score,
            "concern": sample.concern,
            "rationale": _safe(sample.rationale),
            "reading": _safe(sample.reading),
        }
        for sample in verdict.samples
    ]
    return {
        **{name: getattr(verdict, name) for name in _VERDICT_VALUES},
        "flagged": verdict.flagged,
        "behind": verdict.behind,
        "score_step": score_step,
        "stddev_step": stddev_step,
        "rationale": _safe(verdict.rationale),
        "readings": json.dumps([_safe(reading) for reading in verdict.readings]),
        "facts": json.dumps([_safe(fact) for fact in verdict.facts]),
        "samples": json.dumps(samples),
        "sent": mask_secrets(printable(verdict.sent.removeprefix(_prefix_of(verdict)))),
        "prefix_hash": _hash_of(_prefix_of(verdict)),
    }


def _keep_prefix(connection: sqlite3.Connection, verdict: Verdict, kept_since: float) -> None:
    if prefix := _prefix_of(verdict):
        connection.execute(
            "INSERT INTO prefixes VALUES (?1, ?2, ?3)"
            " ON CONFLICT (hash) DO UPDATE SET kept_until_day = ?2 WHERE kept_until_day < ?2",
            (_hash_of(prefix), kept_since // 86400 + 1, _masked_prefix(prefix)),
        )


def _prefix_of(verdict: Verdict) -> str:
    rules, end, _ = verdict.sent.partition(_END_OF_PREFIX)
    return rules + end if end else ""


def _hash_of(prefix: str) -> str | None:
    return hashlib.sha256(_masked_prefix(prefix).encode()).hexdigest() if prefix else None


@lru_cache(maxsize=16)
def _masked_prefix(prefix: str) -> str:
    return mask_secrets(printable(prefix))


def _record_of(row: sqlite3.Row) -> Check:
    verdict = Verdict(
        **{name: row[name] for name in _VERDICT_VALUES},
        rationale=row["rationale"],
        readings=tuple(json.loads(row["readings"])),
        samples=tuple(Sample(**sample) for sample in json.loads(row["samples"])),
        facts=tuple(json.loads(row["facts"])),
        sent=(row["prefix"] or "") + row["sent"],
        flagged=bool(row["flagged"]),
        behind=bool(row["behind"]),
    )
    return Check(
        **{name: row[name] for name in ("id", "at", *_CHECK_VALUES, *_CHECK_NAMES, *_CHECK_TEXTS)},
        verdict=verdict,
        paths=tuple(json.loads(row["paths"])),
        undone=bool(row["undone"]),
    )


@lru_cache(maxsize=16)  # a check's samples often repeat its words
def _safe(text: str) -> str:
    # Masked before it is cut, since half a secret is no longer recognised.
    return head_and_tail(mask_secrets(printable(text)), TEXT_LIMIT) if text else ""


def score_step(score: float) -> int:
    # Not floor(score * 100): 0.29 * 100 is 28.999999999999996.
    nearest = round(score * STEPS)
    return nearest - (score < nearest / STEPS)


def stddev_step(stddev: float) -> int:
    nearest = round(stddev * STEPS)
    return nearest + (stddev > nearest / STEPS)


def steps_of(verdict: Verdict) -> tuple[int, int] | tuple[None, None]:
    """The verdict's score and spread in steps, if other thresholds could have changed it."""
    if verdict.score is None or verdict.stddev is None or verdict.reason in _SETTLED_BY_THE_USER:
        return None, None
    if standing(verdict) == "unchecked":
        return None, None
    if verdict.outcome == "hold" and verdict.reason not in THRESHOLD_REASONS:
        return None, None
    return score_step(verdict.score), stddev_step(verdict.stddev)
