import json
import re
import time

import pytest

from compass.context import storage_at
from compass.measure.calibration import calibrate_on_commits, opinions_in
from compass.measure.evaluation import Judged, Thresholds
from compass.model.verdict import Check, Verdict, threshold_breach
from compass.store.database import Database
from compass.store.history.table import History
from tests.support.checks import SHOP, past_check, scored
from tests.support.scripted_api import Error, score

ORIGIN, KEY = "https://example.com/acme/widgets.git", "32b44d74c246"
DEFAULTS = Thresholds(0.65, 0.2, 0.9)


def verdict(value, stddev=0.0, **fields):
    breach = threshold_breach(value, stddev, 0.65, 0.2)
    outcome = "hold" if breach else "pass"
    return Verdict(
        outcome,
        breach or "confident",
        value,
        stddev,
        backend="local",
        flagged=not breach and value < 0.9,
        **fields,
    )


def add_commits(sandbox, count):
    for number in range(count):
        message = f"Add part{number} to the shop\n\nSigned-off-by: Ada <ada@example.com>"
        sandbox.commit({f"area{number}/part{number}.py": "a = 1\n"}, message)
    sandbox.git("remote", "add", "origin", ORIGIN)


def remember(sandbox, count, value, project=None, **fields):
    history = History(storage_at(sandbox.storage).database)
    for number in range(count):
        key = f"{value}-{number}-{project}-{fields}"
        where = project or str(sandbox.project)
        record = Check(
            key,
            time.time(),
            "s",
            where,
            key,
            "Edit",
            "a.py",
            verdict(value),
            **{"turn": key} | fields,
        )
        history.record(record)


def threshold(sandbox):
    return sandbox.compass("config", "get", "confidence_threshold", check=True).stdout.strip()


def by_fit(request):
    """A judge that gives 0.6 where the message names the file, and 0.3 elsewhere."""
    part = re.search(r"\ntargets: .*?(part\d+)", request.text)[1]
    return score(0.6 if f"Add {part} to" in request.text else 0.3)


def test_ten_clear_and_five_vague_writes_give_a_saved_recommendation(sandbox, api):
    add_commits(sandbox, 12)
    api.judge(by_fit)
    done = sandbox.compass("calibrate", env=api.env, check=True)
    assert done.stderr.index("at most 75 requests") < done.stderr.index("Scoring")
    assert len(api.judge_requests) == 75
    assert not any("ada@example.com" in request.text for request in api.judge_requests)
    assert re.search(r"clear +10 +0.60 .* 0.000\nvague +5 +0.30", done.stdout)
    assert "Recommended: confidence_threshold = 0.60." in done.stdout

    saved = json.loads((sandbox.storage / KEY / "calibration.json").read_text())
    assert saved["version"] == 1
    assert saved["current"]["false_holds"]["rate"] == 1
    assert (
        saved["recommended"]["false_holds"]["rate"] == saved["recommended"]["misses"]["rate"] == 0
    )
    assert saved["reply_rule"]["false_positives"]["count"] == 0
    assert saved["reply_rule"]["false_negatives"]["total"] == 15
    assert threshold(sandbox) == "0.65"
    assert sandbox.git("status", "--short") == ""

    sandbox.compass("calibrate", "--apply", env=api.env, check=True)
    assert threshold(sandbox) == "0.6"


def test_counts_are_adjustable_and_unfit_commits_are_passed_by(sandbox):
    add_commits(sandbox, 4)
    sandbox.commit({"a b/é [1].py": "a = 1\n", "area0/part0.py": "a = 2\n"}, "Change two files")
    sandbox.commit({"c.py": "x\n"}, "wip")
    sandbox.commit({"uv.lock": "x\n", "logo.png": "\0\1"}, "Update the lock and the logo")
    sandbox.commit({f"vendor/{n}.py": "x\n" for n in range(40)}, "Import the vendored code")
    (result,) = sandbox.json("calibrate", "--clear", "50", "--vague", "3")
    assert (result["clear"]["writes"], result["vague"]["writes"]) == (6, 3)
    assert result["backends"] == ["local"]
    assert result["recommended"] is not None


@pytest.mark.parametrize("commits", [None, 0, 2])
def test_too_little_data_is_said_and_changes_nothing(sandbox, commits):
    if commits is not None:
        sandbox.git("init", "-q")
        add_commits(sandbox, commits)
    done = sandbox.compass("calibrate", "--apply")
    assert "Too little data" in done.stdout
    assert done.returncode == 1
    assert not (sandbox.project / ".claude").exists()


def test_an_outage_recommends_nothing(sandbox, api):
    add_commits(sandbox, 6)
    api.judge(Error(401))
    done = sandbox.compass("calibrate", "--apply", env=api.env)
    assert done.returncode == 1
    assert not (sandbox.storage / KEY).exists()


def test_proceeds_lower_the_threshold_as_far_as_cancels_allow(sandbox):
    remember(sandbox, 6, 0.56, resolution="proceed")
    remember(sandbox, 3, 0.45, resolution="cancel")
    remember(sandbox, 5, 0.3, resolution="clarify")
    remember(sandbox, 20, 0.4, "/another/project", resolution="proceed")
    (result,) = sandbox.json("calibrate", "--from-history")
    assert result["recommended"] is None
    assert "9 scored checks" in result["too_little_data"]
    remember(sandbox, 1, 0.52, source="replay", mark="wrong")
    sandbox.compass("calibrate", "--from-history", "--apply", check=True)
    assert threshold(sandbox) == "0.5"


def test_marked_misses_raise_it_unless_that_would_hold_many_good_writes(sandbox):
    remember(sandbox, 10, 0.68, mark="right", undone=True)
    (result,) = sandbox.json("calibrate", "--from-history")
    assert result["recommended"]["confidence_threshold"] == 0.7
    remember(sandbox, 30, 0.67)
    (result,) = sandbox.json("calibrate", "--from-history")
    assert result["recommended"]["confidence_threshold"] == 0.65


@pytest.mark.parametrize(
    ("clear", "vague", "recommended"),
    [
        ((0.9, 0.02), (0.35, 0), DEFAULTS),
        ((0.98, 0), (0.9, 0), Thresholds(0.65, 0.2, 0.95)),  # only a flag can part these
        ((0.5, 0), (0.5, 0), Thresholds(0.5, 0.2, 0.9)),
        ((0.95, 0), (0.68, 0), Thresholds(0.7, 0.2, 0.9)),
        ((0.68, 0.1), (0.3, 0), Thresholds(0.55, 0.2, 0.9)),
        ((0.9, 0.22), (0.3, 0), Thresholds(0.65, 0.25, 0.9)),
    ],
)
def test_the_recommendation_moves_no_further_than_the_scores_ask(clear, vague, recommended):
    judged = [Judged("pass", verdict(*clear))] * 10 + [Judged("hold", verdict(*vague))] * 5
    assert calibrate_on_commits(judged, DEFAULTS).recommended == recommended


def test_a_few_commits_never_justify_one_more_false_hold(sandbox, api):
    add_commits(sandbox, 10)

    def borderline(request):
        part = re.search(r"\ntargets: .*?(part\d+)", request.text)[1]
        is_clear = f"Add {part} to" in request.text
        return score(0.95 if is_clear and part != "part0" else 0.68)

    api.judge(borderline)
    (result,) = sandbox.json("calibrate")
    assert result["current"]["misses"]["count"] == 5
    assert result["recommended"] == result["current"]


def flag_threshold_from_history(sandbox):
    return sandbox.json("calibrate", "--from-history")[0]["recommended"]["flag_threshold"]


def test_marks_on_flags_move_only_the_flag_threshold(sandbox):
    remember(sandbox, 8, 0.87, mark="wrong")
    remember(sandbox, 2, 0.72, mark="right")
    done = sandbox.compass("calibrate", "--from-history", "--apply", check=True)
    assert "Recommended: flag_threshold = 0.85." in done.stdout
    assert sandbox.compass("config", "get", "flag_threshold").stdout.strip() == "0.85"


def test_silence_counts_against_flags_only_when_there_are_too_many(sandbox):
    remember(sandbox, 10, 0.3, resolution="never")
    remember(sandbox, 40, 0.97)
    remember(sandbox, 4, 0.82)
    assert flag_threshold_from_history(sandbox) == 0.9
    remember(sandbox, 4, 0.87)
    assert flag_threshold_from_history(sandbox) == 0.85


def test_an_undone_turn_counts_as_one_unwanted_write(sandbox):
    remember(sandbox, 9, 0.3, resolution="cancel")
    remember(sandbox, 5, 0.99, undone=True, turn="t1")
    remember(sandbox, 1, 0.92, undone=True, turn="t1")
    (result,) = sandbox.json("calibrate", "--from-history")
    assert (result["clear"], result["vague"]["writes"]) == (None, 10)
    assert result["recommended"]["flag_threshold"] == 0.95


def test_it_says_when_no_threshold_can_mend_the_errors(sandbox):
    remember(sandbox, 7, 0.03, resolution="always")
    remember(sandbox, 3, 0.98, mark="wrong")
    report = sandbox.compass("calibrate", "--from-history", check=True).stdout
    assert "No threshold from 0.40 to 0.75 can mend 7 false holds and 3 missed writes" in report
    assert "as low as 0.03, and unwanted writes score as high as 0.98" in report
    assert "no reason" not in report


def test_the_answer_to_a_hold_for_an_earlier_write_counts_for_that_write():
    history = History(Database(None))
    history.record(past_check(1, scored(0.4, flagged=True, behind=True)))
    history.record(past_check(2, Verdict("hold", "earlier_write"), resolution="proceed"))
    (judged,) = opinions_in(history, SHOP).reviewed
    assert (judged.expected, judged.verdict.score) == ("pass", 0.4)
