"""A history of a million made-up checks, and the queries that are hardest for it."""

import itertools
import random
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from benchmarks.timing import Timer
from compass.context import Storage
from compass.model.verdict import Check, Sample, Verdict, threshold_breach
from compass.store.history.facets import IDS_PER_SECOND
from compass.store.history.preview import PastScores
from compass.store.history.search import Filter
from compass.store.history.statistics import Statistics
from compass.store.history.table import History, row_of

STORED_CHECKS = 1_000_000
DAYS = 80
PATTERNS = 20_000
SESSION_LENGTH = 250
TURN_LENGTH = 10
PROJECTS = [f"/home/dev/project-{number}" for number in range(20)]
SKIPS = ["skip_glob", "dir_plus_stem_cooldown", "turn_budget_exhausted", "insufficient_context"]
COMMON_WORDS = (
    "the to and a in it fix for test that add please with this is use so update config component "
    "context error file function server user remove change make content check when should"
)


class Inventor:
    """Seeded, made-up checks. Words follow Zipf's law, as they do in real requests."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        syllables = [first + second for first in "bcdfgklmnprstv" for second in "aeiou"]
        self._words = COMMON_WORDS.split() + [
            "".join(self._random.choices(syllables, k=self._random.randint(2, 4)))
            for _ in range(20_000)
        ]
        ranks = range(1, len(self._words) + 1)
        self._weights = list(itertools.accumulate(1 / rank for rank in ranks))

    def words(self, count: int, separator: str = " ") -> str:
        return separator.join(self._random.choices(self._words, cum_weights=self._weights, k=count))

    def record(self) -> Check:
        choose = self._random.choice
        verdict = self._verdict()
        tool = choose(["Edit", "Edit", "Write", "Bash"])
        target = f"src/{self.words(3, '/')}.py"
        answer = choose(["proceed", "proceed", "cancel", "redirect", "expired"])
        return Check(
            key=uuid.UUID(int=self._random.getrandbits(128)).hex,
            at=time.time(),
            session_id="benchmark",
            project=PROJECTS[int(self._random.random() ** 3 * len(PROJECTS))],
            tool_use_id="toolu_01A09q90qw90lq917835lq9",
            tool_name=tool,
            target=target,
            verdict=verdict,
            operation="edit",
            command=f"sed -i s/{self.words(2, '/')}/ {target}" if tool == "Bash" else "",
            request=self.words(self._random.randint(3, 40)),
            latency_ms=self._random.uniform(600, 1500) if verdict.sent else 4,
            agent=choose(["claude", "claude", "claude", "codex"]),
            paths=(target,),
            resolution=answer if verdict.outcome == "hold" else None,
        )

    def _verdict(self) -> Verdict:
        kind = self._random.random()
        if kind < 0.1:
            return Verdict("skip", "skip_glob")
        score, stddev = self._random.betavariate(9, 1.5), self._random.betavariate(1.2, 16)
        breach = threshold_breach(score, stddev, 0.65, 0.2)
        verdict = Verdict(
            "hold" if breach else "pass",
            breach or "thresholds_met",
            score,
            stddev,
            rationale=self.words(10),
            samples=(Sample(round(score, 2), "none", self.words(6)),) * 5,
            backend="local",
            flagged=not breach and score < 0.75,
        )
        if kind < 0.35:
            return replace(verdict, backend="anthropic", sent=self.words(150), tokens=6000)
        rule = self._random.choice(SKIPS[1:])
        verdict = replace(verdict, spared=rule)
        return verdict if breach else replace(verdict, outcome="skip", reason=rule)


def fill(storage: Storage, count: int) -> None:
    """Bring the history up to `count` checks, spread over the last 80 days.

    SQL stamps them from patterns, each with a word of its own, through the real triggers.
    """
    database = storage.database
    present = sum(Statistics(database).projects("live").values())
    if present >= count:
        return
    inventor = Inventor(seed=1)
    patterns = [row_of(inventor.record(), 0) for _ in range(min(PATTERNS, count))]
    names = list(patterns[0])
    start, gap = time.time() - DAYS * 86400, DAYS * 86400 / count
    stamped = {
        "key": "hex(randomblob(16))",
        "at": "moment",
        "kept_since": "moment",
        "day": "date(moment, 'unixepoch', 'localtime')",
        "session_id": f"'session-' || (number / {SESSION_LENGTH})",
        "turn": f"'turn-' || (number / {TURN_LENGTH})",
        "request": "request || ' ticket' || number",
    }
    insert = (
        f"INSERT INTO checks (id, {', '.join(names)})"
        f" SELECT CAST(moment AS INTEGER) * {IDS_PER_SECOND} + number % 1000,"
        f" {', '.join(stamped.get(name, name) for name in names)}"
        " FROM (SELECT *, ?1 + rowid - 1 AS number, ?2 + (?1 + rowid - 1) * ?3 AS moment"
        " FROM patterns WHERE rowid > ?4 AND rowid <= ?5)"
    )
    with database.transaction() as connection:
        connection.execute(f"CREATE TEMP TABLE patterns ({', '.join(names)})")
        values = ", ".join(f":{name}" for name in names)
        connection.executemany(f"INSERT INTO patterns VALUES ({values})", patterns)
    while present < count:
        offset = present % len(patterns)
        end = min(offset + 500, len(patterns), offset + count - present)
        with database.transaction() as connection:
            connection.execute(insert, (present - offset, start, gap, offset, end))
        present += end - offset
    with database.transaction() as connection:
        connection.execute("DROP TABLE patterns")


def milliseconds(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000


def filters() -> Iterator[tuple[str, Filter]]:
    month_ago = time.time() - 30 * 86400
    yield "no filter", Filter()
    yield "replayed (none)", Filter("replay")
    yield "rarest project", Filter(project=PROJECTS[-1])
    yield "oldest session", Filter(session="session-0")
    yield "holds", Filter(outcome="hold")
    yield "flags", Filter(flagged=True)
    yield "one agent's, without flags", Filter(agent="claude", flagged=False)
    yield "oldest turn", Filter(turn="turn-0")
    yield "a day last month", Filter(since=month_ago, until=month_ago + 86400)
    yield "marked (none)", Filter(mark="wrong")
    yield "two common filters, never together", Filter(outcome="pass", reason=SKIPS[2])
    yield (
        "every filter",
        Filter("live", "fix", PROJECTS[3], None, "hold", "high_stddev", "cancel", until=month_ago),
    )
    yield "common word, never with this filter", Filter(search="bash sed write", outcome="skip")
    yield "common words, never together", Filter(search="sed glob")
    searches = "ticket12345, ticket123, nowhere, t, con, ticket, insufficien, fix the test in src"
    for words in searches.split(", "):
        yield f"search {words!r}", Filter(search=words)


def pages(storage: Storage) -> Iterator[tuple[str, Timer]]:
    history = History(storage.database)
    for name, wanted in filters():
        yield name, partial(milliseconds, history.page, wanted)
    deep = history.page(Filter(session="session-2"))[0].id
    yield "the last page", partial(milliseconds, history.page, None, deep)
    turns = [f"turn-{number}" for number in range(50)]
    yield "the totals of 50 turns", partial(milliseconds, Statistics(storage.database).turns, turns)


def previews(storage: Storage) -> Iterator[tuple[str, Timer]]:
    def preview(project: str | None, *steps: int) -> None:
        scores = PastScores(storage.database, "live", project)
        scores.flipped_checks(scores.preview(*steps), 50)

    for project in (None, PROJECTS[-1]):
        for steps in ((66, 20, 75), (65, 20, 76), (30, 50, 99), (100, 0, 90)):
            name = f"thresholds {steps}, {'one project' if project else 'all projects'}"
            yield name, partial(milliseconds, preview, project, *steps)
