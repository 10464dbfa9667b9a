"""The shipped grades, and the script that measures them."""

import runpy
import sys
from pathlib import Path
from statistics import fmean, pstdev

import pytest

from compass.base.errors import CompassError
from compass.config.schema import Settings
from compass.evaluators.local import NOTHING, shipped_members
from compass.measure.cases import SHIPPED_CASES
from compass.model.write import KINDS, Evidence, found

SCRIPT = Path(__file__).parents[3] / "scripts/fit_local.py"
SETTINGS = Settings()


def scores(*kinds):
    evidence = Evidence(tuple(found(kind, "Text.") for kind in kinds))
    return [member.sample(evidence).score for member in shipped_members()]


def test_every_kind_of_finding_has_a_grade():
    for member in shipped_members():
        assert list(member.grades) == [*KINDS, NOTHING]


@pytest.mark.parametrize("kind", KINDS)
def test_a_plain_finding_holds_a_weak_one_flags_and_a_hint_does_neither(kind):
    score = fmean(scores(kind))
    result = score < SETTINGS.confidence_threshold, score < SETTINGS.flag_threshold
    expected = {"plain": (True, True), "weak": (False, True), "hint": (False, False)}
    assert result == expected[KINDS[kind].strength]
    assert 0 < pstdev(scores(kind)) < SETTINGS.stddev_threshold


def test_the_script_stops_at_an_id_that_is_taken():
    with pytest.raises(CompassError, match="is taken"):
        runpy.run_path(str(SCRIPT))["development_cases"]([SHIPPED_CASES, SHIPPED_CASES])


def test_the_script_names_a_folder_without_labels(sandbox):
    done = sandbox.run([sys.executable, SCRIPT, sandbox.project])
    assert (done.returncode, "holds no writes.jsonl" in done.stderr) == (2, True)
