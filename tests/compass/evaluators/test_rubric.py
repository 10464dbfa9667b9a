import json

import pytest

from compass.evaluators.rubric import BadReply, parse_sample
from compass.model.verdict import Sample

FIELDS = {
    "score": 0.35,
    "primary_concern": "scope",
    "one_line_rationale": "Billing was not mentioned.",
    "reading": "Change only {auth}",
}
REPLY = json.dumps(FIELDS)


@pytest.mark.parametrize(
    "text",
    [REPLY, f"```json\n{REPLY}\n```", f"Here it is:\r\n{REPLY}\r\nDone {{}}", f"\ufeff{REPLY}"],
)
def test_a_sample_is_read_however_it_is_wrapped(text):
    assert parse_sample(text) == Sample(
        0.35, "scope", "Billing was not mentioned.", "Change only {auth}"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("Looks fine to me.", "not JSON"),
        (REPLY[:-9], "cut off"),
        ('{"a":' * 100_000, "broken"),
        ('{"score": 1.01}', "between 0 and 1"),
        ('{"score": -0.1}', "between 0 and 1"),
        ('{"score": NaN}', "between 0 and 1"),
        ('{"score": true}', "no numeric score"),
        ('{"score": "high"}', "no numeric score"),
        ("{}", "no numeric objection_percent"),
        ('{"score": 35}', "score is not between 0 and 1"),
        ('{"objection_percent": 101}', "between 0 and 100"),
        ('{"objection_percent": "low", "score": 1}', "no numeric objection_percent"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_reply_names_its_fault(text, cause):
    with pytest.raises(BadReply, match=cause):
        parse_sample(text)


def test_the_models_words_are_made_safe_and_short():
    unruly = {"one_line_rationale": "\x1b[2J word\n" * 30, "reading": ["x"]}
    sample = parse_sample(json.dumps(FIELDS | unruly | {"primary_concern": " Scope"}))
    assert sample == Sample(0.35, "scope", " ".join(["[2J word"] * 10) + "…", "")


@pytest.mark.parametrize(
    ("percent", "score"),
    [
        (0, 1),
        (1, 0.99),
        (0.5, 0.995),
        (10, 0.9),
        (35, 0.65),
        (100, 0),
        ("35 %", 0.65),
        ("2,5", 0.975),
    ],
)
def test_the_score_is_one_minus_the_chance_of_an_objection(percent, score):
    assert parse_sample(json.dumps({"objection_percent": percent})).score == score


def test_a_broken_limit_is_a_concern_of_scope():
    sample = parse_sample(json.dumps(FIELDS | {"primary_concern": "limit"}))
    assert (sample.concern, sample.breaks_limit) == ("scope", True)
