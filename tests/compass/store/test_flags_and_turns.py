import sqlite3
from dataclasses import replace
from importlib.resources import files

import pytest

from compass.model.verdict import UNCHECKED, Verdict, standing
from compass.store.database import Database
from compass.store.history.facets import first_id_at
from compass.store.history.preview import PastScores
from compass.store.history.search import Filter
from compass.store.history.statistics import Statistics, TurnTotals
from compass.store.history.table import MOST_PATHS, History, row_of
from tests.support.checks import past_check, scored, two_weeks_of_checks

WAITING = Verdict("skip", UNCHECKED, score=0.95, stddev=0.0, behind=True)
FLAGGED = scored(0.8, flagged=True)


@pytest.fixture
def database():
    return Database(None)


@pytest.fixture
def history(database):
    return History(database)


def numbers(records):
    return [int(record.key.removeprefix("check-")) for record in records]


def assert_index_is_whole(database):
    with database.transaction() as connection:
        connection.execute(
            "INSERT INTO check_index (check_index, rank) VALUES ('integrity-check', 1)"
        )


def write_version_3(path, records):
    connection = sqlite3.connect(path)
    for script in sorted(files("compass.store").joinpath("migrations").iterdir(), key=str)[:3]:
        connection.executescript(script.read_text(encoding="utf-8"))
    columns = [row[1] for row in connection.execute("PRAGMA table_info(checks)")]
    for number, record in enumerate(records):
        row = row_of(record, record.at) | {"id": first_id_at(record.at) + number}
        connection.execute(f"INSERT INTO checks VALUES (:{', :'.join(columns)})", row)
    connection.execute("PRAGMA user_version = 3")
    connection.commit()
    connection.close()


def test_rows_of_version_3_open_whole_and_can_be_changed_and_pruned(tmp_path):
    old = two_weeks_of_checks()[-40:]
    write_version_3(tmp_path / "compass.db", old)
    database = Database(tmp_path / "compass.db")
    history = History(database)

    found = list(history.all(Filter(agent="claude", flagged=False)))
    assert database.query("SELECT total_changes()")[0][0] == 0  # the upgrade rewrote no row
    assert {replace(record, id=0) for record in found} == set(old)
    assert_index_is_whole(database)

    history.mark(found[0].id, "wrong")
    history.record(past_check(1, FLAGGED, agent="codex", turn="t1", paths=("notes/plan.md",)))
    assert_index_is_whole(database)
    with database.transaction() as connection:
        connection.execute("DELETE FROM checks")
    assert database.query("SELECT * FROM check_words") == []
    assert {tuple(row)[3:] for row in database.query("SELECT * FROM check_days")} == {(0,) * 12}


def test_every_field_comes_back(history):
    verdict = replace(FLAGGED, behind=True, tokens=900, output_tokens=40, requests=5)
    record = past_check(1, verdict, agent="codex", turn="t1", paths=("a b.py", 'é"'), undone=True)
    history.record(record)
    assert replace(history.by_key(record.key), id=0) == record


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (Filter(flagged=True), [3, 2]),
        (Filter(flagged=False), [4, 1]),
        (Filter(agent="claude"), [2, 1]),
        (Filter(agent="codex"), [3]),
        (Filter(agent="claude", flagged=False), [1]),
        (Filter(turn="t1"), [2, 1]),
        (Filter(search="résumé"), [4]),
        (Filter(search="draft notes"), [4]),
    ],
)
def test_filters(history, wanted, expected):
    history.record_many(
        [
            past_check(1, turn="t1"),
            past_check(2, FLAGGED, turn="t1"),
            past_check(3, FLAGGED, turn="t10", agent="codex"),
            past_check(4, agent="gemini", paths=("notes/Résumé.md", "notes/oldDraft.txt")),
        ]
    )
    assert numbers(history.page(wanted)) == expected


def test_only_the_first_paths_are_kept(history):
    history.record(past_check(paths=tuple(f"f{n}" for n in range(MOST_PATHS + 1))))
    assert len(history.page()[0].paths) == MOST_PATHS


def test_an_unchecked_write_counts_as_passed_only_once_its_check_answers(history, database):
    history.record(past_check(1, WAITING, turn="t1"))
    assert Statistics(database).outcomes("live") == {"skip": 1}
    assert Statistics(database).turns(["t1"]) == {"t1": TurnTotals(checks=1, unchecked=1)}
    assert PastScores(database, "live").cells == []

    verdict = replace(FLAGGED, behind=True, sent="prompt", tokens=90, output_tokens=9, requests=5)
    assert history.complete("check-1", verdict)
    assert not history.complete("check-1", scored(0.99))

    assert [record.verdict for record in history.of_turn("t1")] == [verdict]
    assert Statistics(database).turns(["t1", "t2"]) == {
        "t1": TurnTotals(checks=1, flags=1, tokens=90, output_tokens=9),
        "t2": TurnTotals(),
    }
    totals = Statistics(database).totals("live")
    assert (totals.flags, totals.behind, totals.model_checks, totals.requests) == (1, 1, 0, 5)
    assert_index_is_whole(database)


def test_a_failed_check_behind_is_unchecked_and_is_trouble(history):
    history.record_many([past_check(1, WAITING), past_check(2, WAITING)])
    history.complete("check-1", replace(WAITING, rationale="No route.", requests=1))
    assert [standing(record.verdict) for record in history.page()] == ["unchecked"] * 2
    assert history.evaluator_trouble(past_check(3).at) == "No route."


def test_always_and_never_count_as_proceed_and_cancel(history, database):
    history.record_many(past_check(number, scored(0.5)) for number in (1, 2))
    history.resolve("check-1", "always", "cli")
    history.resolve("check-2", "never", "cli")
    totals = Statistics(database).totals("live")
    assert (totals.answered, totals.overridden) == (2, 1)
    preview = PastScores(database, "live").preview(40, 20)
    assert (preview.released_overridden, preview.released_cancelled) == (1, 1)
    assert numbers(history.reviewed()) == [2, 1]


def test_an_undo_is_kept_for_calibration_until_it_is_redone(history):
    history.record_many(past_check(number, turn=f"t{number // 3}") for number in (1, 2, 3))
    history.note_undo("t0", ["call-2", "call-3"])
    assert numbers(history.reviewed()) == [2]
    history.note_undo("t0")
    assert numbers(history.reviewed()) == [2, 1]
    history.note_undo("t0", undone=False)
    assert history.reviewed() == []


def test_the_preview_covers_the_flag_threshold(history, database):
    late = scored(0.3, flagged=True, behind=True)
    verdicts = [scored(0.95), scored(0.85, flagged=True), scored(0.85), scored(0.6), late]
    history.record_many(map(past_check, range(5), verdicts))
    scores = PastScores(database, "live")

    def flips(*steps):
        preview = scores.preview(*steps)
        counts = preview.would_flag, preview.newly_flagged, preview.unflagged
        return counts, numbers(scores.flipped_checks(preview, 10))

    assert flips(65, 20) == ((1, 0, 0), [])
    assert flips(65, 20, 80) == ((0, 0, 1), [1])
    assert flips(65, 20, 96) == ((3, 2, 0), [2, 0])
    assert flips(20, 20, 85) == ((2, 0, 1), [4, 3, 1])


def test_the_failure_of_an_evaluator_that_was_left_is_no_trouble(history):
    failed = Verdict("hold", "sampler_error", rationale="Log in.", backend="anthropic")
    history.record_many([past_check(1, failed), past_check(2, project="/elsewhere")])
    now = past_check(9).at
    backends = ("auto", "anthropic", "claude", "local")
    assert [history.evaluator_trouble(now, name) for name in backends] == ["Log in."] * 2 + [
        None
    ] * 2
    history.record(past_check(3))  # `auto` has found no model in this project any more
    assert history.evaluator_trouble(now) is None


def test_a_cost_is_the_services_own_where_it_gave_one_and_else_an_estimate(database, history):
    def estimate(tokens, output_tokens):
        return tokens + 10 * output_tokens

    def total():
        return Statistics(database).totals("live").cost(estimate)

    used = {"tokens": 100, "output_tokens": 2}
    history.record(replace(past_check(1), verdict=scored(0.9, **used)))
    history.record(replace(past_check(2), verdict=scored(0.9, cost=0.25, **used)))
    history.record(replace(past_check(3), verdict=WAITING))
    assert total() == 120.25
    history.complete("check-3", scored(0.9, cost=0.5, **used))
    history.mark(history.by_key("check-2").id, "right")
    assert total() == 120.75
    costs = [history.by_key(f"check-{n}").verdict.cost_or(estimate) for n in (1, 2, 3)]
    assert costs == [120, 0.25, 0.5]
