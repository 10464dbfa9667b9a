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
        ("{}", "no numeric score"),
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
