import math

from hypothesis import given, settings
from hypothesis import strategies as st

from compass.model.verdict import Verdict, threshold_breach
from compass.store.database import Database
from compass.store.history.preview import PastScores
from compass.store.history.table import History, score_step, stddev_step
from tests.support.checks import BLOG, past_check, scored


def scores_of(checks, project=None):
    database = Database(None)
    History(database).record_many(checks)
    return PastScores(database, "live", project)


def test_steps_agree_with_the_gate_on_and_beside_every_hundredth():
    hundredths = [float(f"{step / 100:.2f}") for step in range(101)]  # as a settings file has them
    figures = [math.nextafter(each, toward) for each in hundredths for toward in (0, each, 1)]
    for figure in figures:
        for threshold in hundredths:
            stepped = score_step(figure) / 100, stddev_step(figure) / 100
            assert threshold_breach(*stepped, threshold, threshold) == threshold_breach(
                figure, figure, threshold, threshold
            )


figures = st.integers(0, 100).map(lambda step: step / 100) | st.floats(0, 1)
answers = st.sampled_from(["proceed", "cancel", "redirect", None])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(figures, figures, answers), max_size=25),
    st.integers(0, 100),
    st.integers(0, 50),
)
def test_the_preview_is_what_the_gate_would_do(rows, confidence, spread):
    checks = [
        past_check(number, scored(score, stddev / 2), resolution=answer)
        for number, (score, stddev, answer) in enumerate(rows)
    ]
    held = [
        check
        for check in checks
        if threshold_breach(
            check.verdict.score, check.verdict.stddev, confidence / 100, spread / 100
        )
    ]
    released = [c for c in checks if c.verdict.outcome == "hold" and c not in held]
    newly_held = [c for c in held if c.verdict.outcome != "hold"]

    scores = scores_of(checks)
    preview = scores.preview(confidence, spread)

    assert (preview.checks, preview.would_hold) == (len(checks), len(held))
    assert (preview.released, preview.newly_held) == (len(released), len(newly_held))
    assert preview.released_overridden == sum(c.resolution == "proceed" for c in released)
    assert preview.released_cancelled == sum(c.resolution == "cancel" for c in released)
    listed = {check.key for check in scores.flipped_checks(preview, 50)}
    assert listed == {check.key for check in released + newly_held}


def test_checks_that_no_threshold_decided_are_left_out():
    verdicts = [
        Verdict("skip", "skip_glob"),
        scored(0.3, reason="self_protection"),
        scored(0.3, outcome="pass", reason="concern_accepted"),
        scored(0.7, outcome="skip", reason="insufficient_context"),
    ]
    preview = scores_of(map(past_check, range(4), verdicts)).preview(75, 20)
    assert (preview.checks, preview.newly_held) == (1, 1)


def test_a_project_has_its_own_histogram():
    checks = [past_check(1, scored(0.5, 0.101), project=BLOG), past_check(2, scored(0.9))]
    blog = scores_of(checks, BLOG)
    assert (sum(scores_of(checks).scores()), sum(blog.scores())) == (2, 1)
    assert blog.scores()[50] == blog.spreads()[11] == 1


def test_of_many_flips_the_closest_calls_are_listed():
    scores = scores_of(past_check(step, scored(step / 100)) for step in range(65))
    listed = scores.flipped_checks(scores.preview(20, 20), 3)
    assert [check.verdict.score for check in listed] == [0.22, 0.21, 0.2]
