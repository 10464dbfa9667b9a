"""The shipped weights, and the script that fits them."""

import json
import runpy
import sys
from pathlib import Path
from statistics import fmean, pstdev

import pytest

from compass.config.schema import Settings
from compass.evaluators.local import shipped_members
from compass.evidence.findings import Kind
from compass.model.verdict import threshold_breach
from tests.support.transcripts import Transcript

SCRIPT = Path(__file__).parents[3] / "scripts/fit_local.py"


def holds(members, *kinds):
    scores = [member.score({kind.feature: 1.0 for kind in kinds}) for member in members]
    thresholds = Settings().confidence_threshold, Settings().stddev_threshold
    return bool(threshold_breach(fmean(scores), pstdev(scores), *thresholds))


def test_the_weights_were_fitted_to_todays_kinds():
    for member in shipped_members():
        assert list(member.weights) == [kind.feature for kind in Kind]


@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.feature)
def test_a_finding_holds_alone_only_if_its_grade_says_so(kind):
    assert holds(shipped_members(), kind) == (kind.grade in ("plain", "likely"))


def test_the_fit_learns_that_a_finding_which_people_accept_is_no_ground(sandbox):
    script = runpy.run_path(str(SCRIPT))
    data, labels = sandbox.root / "data", []
    for number in range(40):
        name = f"shop/{number}.jsonl"
        session = Transcript(f"s{number}").prompt("Is the cache safe?").edit("cache.py")
        session.save(data / "transcripts" / name)
        labels.append({"file": name, "tool_use_id": session.last_call_id, "aftermath": "accepted"})
    (data / "writes.jsonl").write_text("\n".join(map(json.dumps, labels)))

    examples = list(script["real_examples"](data))

    assert len(script["held_by"](shipped_members(), examples)) == 40
    assert script["held_by"](script["fit"](examples), examples) == []


def test_the_script_names_a_folder_without_labels(sandbox):
    done = sandbox.run([sys.executable, SCRIPT, sandbox.project])
    assert (done.returncode, "holds no writes.jsonl" in done.stderr) == (2, True)
