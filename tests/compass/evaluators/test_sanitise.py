import re
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from compass.config.schema import Sanitization
from compass.evaluators.passages import STRIPPED, Sanitiser
from compass.evaluators.prompt import TAGS

SEQUENCES = Sanitization().strip_sequences
FORBIDDEN = [*SEQUENCES, *(f"<{tag}>" for tag in TAGS), *(f"</{tag}>" for tag in TAGS)]
HIDDEN = "\x00\x07\x1b\r\x7f\x85\u200b\u202e\ufeff\U000e0041\ud800"
clean = Sanitiser(TAGS, SEQUENCES).clean


@st.composite
def disguised(draw, texts):
    """In any letter case, with hidden characters between the letters."""
    return "".join(
        draw(st.sampled_from([letter.lower(), letter.upper()])) + draw(st.text(HIDDEN, max_size=1))
        for letter in draw(texts)
    )


@st.composite
def nested(draw):
    """One inside another, so that deleting the inner one would complete the outer."""
    outer = draw(st.sampled_from(FORBIDDEN))
    cut = draw(st.integers(1, len(outer) - 1))
    return outer[:cut] + draw(st.sampled_from(FORBIDDEN)) + outer[cut:]


hostile = st.lists(st.text() | disguised(st.sampled_from(FORBIDDEN)) | nested()).map("".join)


@given(hostile)
def test_no_tag_or_listed_sequence_survives(text):
    cleaned = clean(text).lower()
    assert not [each for each in FORBIDDEN if each.lower() in cleaned]


@given(hostile)
def test_tab_and_newline_are_the_only_controls_left(text):
    cleaned = clean(text)
    assert {c for c in cleaned if unicodedata.category(c) in ("Cc", "Cs")} <= {"\t", "\n"}


@given(hostile)
def test_cleaning_twice_changes_nothing(text):
    assert clean(clean(text)) == clean(text)


@given(disguised(st.sampled_from(FORBIDDEN)))
def test_a_disguised_sequence_is_replaced_whole(text):
    assert clean(f"a {text} b") == f"a {STRIPPED} b"


@given(st.text(st.characters(categories=["Ll", "Lo", "Zs", "So"], include_characters="\t\n")))
def test_plain_text_in_any_script_is_unchanged(text):
    assert clean(text) == text


@given(st.lists(st.text("ab.*+?()\\|^$", min_size=1), min_size=1), st.text("abAB.*+?()\\|^$"))
def test_the_users_sequences_are_text_and_not_patterns(sequences, text):
    pieces = Sanitiser(TAGS, sequences).clean(text).split(STRIPPED)
    assert not [s for s in sequences for piece in pieces if s in piece.lower()]
    any_sequence = f"(?i:{'|'.join(map(re.escape, sequences))})"
    assert re.fullmatch(any_sequence.join(map(re.escape, pieces)), text)


def test_loosely_written_tags_go_and_other_markup_stays():
    text = "< / User_Said >, <proposed_write a='b'>, <path d='M0'/> and <command>"
    assert clean(text) == f"{STRIPPED}, {STRIPPED} a='b'>, <path d='M0'/> and <command>"


def test_a_hidden_character_does_not_shield_a_secret():
    assert clean("gh\x00p_" + "a1" * 18) == "[REDACTED]"


def test_an_empty_sequence_strips_nothing():
    assert Sanitiser(TAGS, [""]).clean("hello") == "hello"
