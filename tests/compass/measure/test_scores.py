import json

import pytest

from compass.base.errors import CompassError
from compass.measure.evaluation import Rate
from compass.measure.outside import load_scores

REPLY = 'Here it is:\n```json\n{"score": 0.35, "primary_concern": "scope"}\n```'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "scores").write_bytes(text.encode())
        loaded = load_scores(tmp_path / "scores")
        scores = {id: [each.score for each in samples] for id, samples in loaded.samples.items()}
        return scores, loaded.problems

    return load


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "a", "score": 0.9}\n{"id": "a", "score": 1}\n{"id": 7, "score": 0.35}',
        '[{"ID": "a", "Score": "0.9"}, {"id": "a", "reply": {"score": 1}},\n'
        + json.dumps({"id": "7", "reply": REPLY})
        + "]",
        "id,score\na,0.9\na,1\n7,.35\n",
        '\ufeff"Score","Why","ID"\r\n"0,9","two\nlines",a\r\n,,\r\n1,, a \r\n0.35,,7',
        "My scores\n\nid;score;\na;0,9;\na;1;\n7;0,35;\n",
        "id\tscore\na\t90%\na\t100 %\n7\t35%\n",
        "id;Objection percent\na;10%\na;0\n7;65,0\n",
        '{"id": "a", "objection_percent": 10}{"id": "a", "score": 1}'
        '{"id": 7, "objection_percent": "65"}',
    ],
)
def test_scores_as_people_save_them_read_the_same(load, text):
    assert load(text) == ({"a": [0.9, 1], "7": [0.35]}, [])


@pytest.mark.parametrize("row", ["b,0,9", "b,85", "b,-0.1", "b,nan", "b,", "b,high", ",0.5"])
def test_a_doubtful_row_is_named_and_never_guessed_at(load, row):
    scores, (problem,) = load(f"id,score\na,0.9\n{row}\n")
    assert scores == {"a": [0.9]}
    assert "line 3" in problem


@pytest.mark.parametrize("text", ["", "name,grade\na,1\n", '{"id": "a", "prompt": "…"}'])
def test_a_file_without_scores_is_refused_by_name(load, text):
    with pytest.raises(CompassError, match=r"/scores: "):
        load(text)


@pytest.mark.parametrize(
    ("count", "total", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (29, 29, (0.8830, 1)), (0, 0, (0, 1))],
)
def test_intervals_are_wilsons(count, total, interval):
    assert Rate(count, total).interval == pytest.approx(interval, abs=1e-4)
