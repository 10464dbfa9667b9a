import time
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compass.model.verdict import Sample, Verdict
from compass.store.database import Database
from compass.store.history.preview import PastScores
from compass.store.history.search import Filter
from compass.store.history.statistics import Statistics, Totals
from compass.store.history.table import PRUNE_BATCH, History
from tests.support.checks import BLOG, SHOP, past_check, scored, two_weeks_of_checks
from tests.support.dashboard import NOON

DAY = 86400


@pytest.fixture
def database():
    return Database(None)


@pytest.fixture
def history(database):
    return History(database)


def keys(checks):
    return [check.key for check in checks]


def test_a_check_comes_back_as_it_went_in(history):
    check = two_weeks_of_checks()[-1]
    check = replace(
        check, verdict=replace(check.verdict, readings=("a", "b"), spared="circuit_open")
    )
    history.record(check)
    (stored,) = history.page()
    assert replace(stored, id=0) == check
    assert history.get(stored.id) == stored


def test_a_repeated_key_is_recorded_once(history, database):
    assert [history.record(past_check()), history.record(past_check())] == [True, False]
    assert Statistics(database).projects("live") == {SHOP: 1}


def test_pages_run_newest_first_whatever_the_order_of_recording(history):
    history.record_many(past_check(number) for number in (3, 1, 5, 2, 4))
    first = history.page(limit=2)
    assert keys(first) == ["check-5", "check-4"]
    assert keys(history.page(before=first[-1].id)) == ["check-3", "check-2", "check-1"]


def test_checks_of_one_instant_keep_their_order_across_pages(history):
    history.record_many(past_check(number, at=NOON) for number in range(1100))
    assert keys(history.all()) == [f"check-{number}" for number in reversed(range(1100))]


@pytest.mark.parametrize("at", [-62135596800.0, 253402300799.0])
def test_an_absurd_time_is_still_listed(history, database, at):
    history.record(past_check(at=at))
    assert len(history.page()) == len(Statistics(database).days("live")) == 1


def test_secrets_never_reach_the_file(tmp_path):
    secret = "ghp_" + "a1B2" * 9
    verdict = scored(
        0.3,
        rationale=secret,
        readings=(secret,),
        facts=(secret,),
        sent=secret,
        samples=(Sample(0.3, "scope", secret, secret),),
    )
    across_the_cut = "x " * 990 + secret + " y" * 3000
    database = Database(tmp_path / "compass.db")
    History(database).record(
        past_check(
            1, verdict, target=secret, command=across_the_cut, request=secret, operation=secret
        )
    )
    assert History(database).page()[0].request == "[REDACTED]"
    database.close()
    assert b"a1b2a1b2" not in (tmp_path / "compass.db").read_bytes().lower()


def test_text_that_is_not_unicode_is_stored_and_found(history):
    odd = "caf\udce9\x00\x1b[31m"
    history.record(past_check(key=odd, project=odd, session_id=odd, target=odd, request=odd))
    history.resolve(odd, "cancel", "cli")
    (stored,) = history.page(Filter(project=odd, session=odd))
    assert (stored.target, stored.resolution) == ("caf[31m", "cancel")


@pytest.mark.parametrize(
    ("wanted", "matches"),
    [
        (Filter(project=BLOG), lambda c: c.project == BLOG),
        (Filter(project="/home/dev"), lambda c: False),
        (Filter(session="3f9c2a7e"), lambda c: False),
        (Filter(outcome="skip"), lambda c: c.verdict.outcome == "skip"),
        (Filter(reason="high_stddev"), lambda c: c.verdict.reason == "high_stddev"),
        (Filter(resolution="cancel"), lambda c: c.resolution == "cancel"),
        (Filter(mark="right"), lambda c: c.mark == "right"),
        (Filter(since=NOON - DAY, until=NOON - 680), lambda c: NOON - DAY <= c.at < NOON - 680),
        (
            Filter(search="login", project=SHOP, outcome="hold", since=NOON - 9 * DAY),
            lambda c: (
                (c.target, c.project, c.verdict.outcome) == ("src/auth/login.py", SHOP, "hold")
                and c.at >= NOON - 9 * DAY
            ),
        ),
    ],
)
def test_a_filter_finds_exactly_its_checks(history, wanted, matches):
    checks = sorted(two_weeks_of_checks(), key=lambda check: -check.at)
    history.record_many(checks)
    assert keys(history.all(wanted)) == keys(filter(matches, checks))


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("b", True),
        ("BILL", True),
        ("app/[slug]/UserService.ts", True),
        ("service", True),
        ("authenticat", True),
        ("Authentications", True),
        ("authenticator", False),
        ("billing zebra", False),
        ("billing OR zebra", False),
        ('"billing', True),
        ("'; DROP TABLE checks; --", False),
        ("%", False),
        ("cafe", True),
        ("ПРОВЕРЬТЕ", True),
        ("文件", True),
        ("§filter§source", False),
    ],
)
def test_search_takes_words_as_the_starts_of_words(history, search, found):
    request = "Billing café authentication authentications проверьте 删除这个文件吧"
    history.record(past_check(target="app/[slug]/UserService.ts", request=request))
    assert bool(history.page(Filter(search=search))) is found


def test_a_long_start_finds_any_number_of_words(history):
    history.record_many(past_check(n, request=f"deployment{n}") for n in range(50))
    assert len(history.page(Filter(search="deployment"))) == 50
    assert len(history.page(Filter(search="deployment4"))) == 11


@settings(max_examples=100)
@given(st.text(st.characters(codec="utf-8"), max_size=30) | st.just("a\u19b0b " * 500))
def test_no_search_is_an_error(text):
    history = History(Database(None))
    history.record(past_check())
    assert keys(history.page(Filter(search=text))) in ([], ["check-1"])


def test_a_later_answer_corrects_the_row_the_filters_and_the_sums(history, database):
    history.record(past_check(1, scored(0.3)))
    history.resolve("check-1", "proceed", "dashboard")
    history.resolve("check-1", "cancel", "dialog")
    assert history.page(Filter(resolution="proceed")) == []
    assert history.page(Filter(resolution="cancel"))[0].resolved_by == "dialog"
    (day,) = Statistics(database).days("live").values()
    assert (day.holds, day.answered, day.overridden) == (1, 1, 0)


def test_statistics_sum_each_local_day(history, database, monkeypatch):
    monkeypatch.setenv("TZ", "NZST-12")
    time.tzset()
    history.record_many(
        [
            past_check(1, scored(0.3, sent="x", tokens=70), latency_ms=900, resolution="proceed"),
            past_check(2, scored(0.3), resolution="redirect"),
            past_check(3, scored(0.3), resolution="expired", project=BLOG),
            past_check(4, at=NOON + 1),
        ]
    )
    days = Statistics(database).days("live")
    assert days == {
        date(2026, 6, 9): Totals(3, 3, 2, 1, 908, 1, 900, 70),
        date(2026, 6, 10): Totals(checks=1, latency_ms=4),
    }
    day = days[date(2026, 6, 9)]
    assert (day.share_overridden, day.mean_local_ms, day.mean_model_ms) == (0.5, 4, 900)
    assert list(Statistics(database).days("live", BLOG).values()) == [Totals(1, 1, latency_ms=4)]


def test_replayed_checks_stay_apart(history, database):
    history.record(past_check(1, scored(0.3)))
    history.save_replay([past_check(1, scored(0.3)), past_check(2)])
    history.resolve("check-1", "cancel", "cli")
    assert keys(history.page()) == ["check-1"]
    assert [check.resolution for check in history.page(Filter("replay"))] == [None, None]
    assert Statistics(database).projects("live") == {SHOP: 1}
    assert PastScores(database, "replay").preview(65, 20).checks == 2


def test_a_replay_saved_again_replaces_its_sessions_and_keeps_marks(history, database):
    history.save_replay([past_check(1), past_check(2), past_check(3, session_id="other")])
    history.mark(history.page(Filter("replay"))[-1].id, "wrong")
    history.save_replay([past_check(1, scored(0.3))])
    other, again = history.page(Filter("replay"))
    assert (other.key, again.verdict.score, again.mark) == ("check-3", 0.3, "wrong")
    assert Statistics(database).outcomes("replay") == {"hold": 1, "pass": 1}


def test_pruning_works_in_batches_and_leaves_nothing_behind(history, database):
    old = time.time() - 91 * DAY
    history.record_many(past_check(n, at=old - n, project=BLOG) for n in range(PRUNE_BATCH + 5))
    history.record(past_check(key="recent", at=time.time() - 89 * DAY))
    history.save_replay([past_check(key="saved today", at=old)])
    assert history.prune(0) == 0
    assert [history.prune(90) for _ in range(3)] == [PRUNE_BATCH, 5, 0]
    assert keys(history.page() + history.page(Filter("replay"))) == ["recent", "saved today"]
    for table in ("check_days", "check_reasons", "check_scores"):
        assert not database.query(f"SELECT * FROM {table} WHERE project = ?", (BLOG,))
    database.query("INSERT INTO check_index (check_index, rank) VALUES ('integrity-check', 1)")


def test_house_rules_are_kept_once_and_for_as_long_as_a_check_has_them(history, database):
    def sent(rules, rest):
        return f"<house_rules>\n{rules}\n</house_rules>\n{rest}"

    def stored():
        return [row["text"] for row in database.query("SELECT text FROM prefixes")]

    old, secret = time.time() - 95 * DAY, "ghp_" + "Q7" * 18
    history.record(past_check(1, scored(0.9, sent=sent(secret, "one")), at=old))
    history.record(past_check(2, scored(0.9, sent=sent("Rules", "two")), at=old))
    history.record(past_check(3, Verdict("skip", "unchecked"), key="late", at=time.time()))
    history.complete("late", scored(0.9, sent=sent("Rules", "three")))

    assert stored() == [sent("[REDACTED]", ""), sent("Rules", "")]
    assert history.prune(90) == 2
    assert stored() == [sent("Rules", "")]
    assert [each.verdict.sent for each in history.page()] == [sent("Rules", "three")]
    assert history.by_key("late").verdict.sent == sent("Rules", "three")


def test_calibration_gets_what_the_user_answered_or_marked(history):
    history.record_many(
        [
            past_check(1, resolution="proceed"),
            past_check(2, resolution="expired"),
            past_check(3, mark="wrong"),
            past_check(4, resolution="cancel", project=BLOG),
        ]
    )
    assert keys(history.reviewed(Filter(project=SHOP))) == ["check-3", "check-1"]


def test_evaluator_trouble_lasts_until_a_model_answers_or_time_passes(history):
    failed = Verdict("hold", "sampler_error", rationale="Log in.", backend="claude")
    spared = scored(0.9, spared="insufficient_context")
    history.record_many([past_check(3500, failed), past_check(3501, spared)])
    assert history.evaluator_trouble(NOON) == "Log in."
    assert history.evaluator_trouble(NOON + 3600) is None
    history.record(past_check(3502, scored(0.3, spared="circuit_open")))
    assert "local evaluator" in history.evaluator_trouble(NOON)
    history.record(past_check(3503, scored(0.9, backend="claude")))
    assert history.evaluator_trouble(NOON) is None


def test_the_revision_follows_another_connection(tmp_path):
    reader, writer = (History(Database(tmp_path / "compass.db")) for _ in range(2))
    writer.record(past_check(1))
    before = reader.revision()
    assert reader.revision() == before
    writer.record(past_check(2))
    assert reader.revision() != before
