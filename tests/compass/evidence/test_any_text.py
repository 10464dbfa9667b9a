"""No message may stop the reader, since a gate that crashes judges nothing."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.evidence.documents import deletes_listed_in
from compass.evidence.gather import gather_evidence
from compass.evidence.message import read
from compass.evidence.words import word_lists
from compass.measure.past import usual_workspace
from compass.measure.staging import editing_call
from compass.model.call_format import call_of
from compass.model.conversation import AgentText, Conversation, Instructions, UserWords
from compass.model.write import ProposedWrite

PHRASES = sorted({phrase for phrases in word_lists().values() for phrase in phrases})
MARKS = [",", ".", "?", "\n", "1.", "2.", "or", "it", "`a.py`", "src/", "2", "-", "'", "\ufeff"]
texts = st.lists(st.sampled_from(PHRASES) | st.sampled_from(MARKS), max_size=9).map(" ".join)

WORKSPACE = usual_workspace("/home/dev/shop", "/home/dev", on_disk=False)
COMMANDS = ("rm -r src", "git reset --hard", "git push -f", "npm i x", "psql -c 'DROP TABLE t'")
CALLS = [
    editing_call("src/a.py", "n = 1", "n = 2", "1", WORKSPACE),
    *(call_of("Bash", {"command": each}, "1", WORKSPACE.project) for each in COMMANDS),
]


@settings(max_examples=400)
@given(texts, texts, texts, texts)
def test_every_finding_is_one_line_whatever_was_said(rules, request, offer, reply):
    entries = (UserWords(request), AgentText(offer), UserWords(reply))
    conversation = Conversation(entries, (Instructions("CLAUDE.md", rules),))
    for call in CALLS:
        effect = effect_of(call, WORKSPACE, Settings())
        impact = impact_of(effect, WORKSPACE)
        evidence = gather_evidence(ProposedWrite(call, effect, impact, conversation, WORKSPACE))
        assert all(len(text.splitlines()) == 1 for text in evidence.sentences)


@given(texts)
def test_letter_case_line_ends_and_a_byte_order_mark_change_no_reading(text):
    def reading(text):
        message = read(text)
        return message.mood, message.stance, [limit.verbs for limit in message.limits]

    typed = "\ufeff" + text.title().replace("\n", "\r\n")
    assert reading(typed) == reading(text)


MARKDOWN = ["|", "|---|", "\n", "\n\n", "\n  ", "\n    ", "- ", "# ", "> ", "**", "```", ":", "\r"]
WORDS = ["never", "edit", "Don't", "delete", "`a.py`", "src/", "is frozen", "Files", " ", "\0"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(MARKDOWN + WORDS) | st.text(max_size=3), max_size=25).map("".join))
def test_any_document_is_read_and_names_only_its_own_paths(text):
    for form in ("rules", "plan"):
        assert all(len(limit.quote.splitlines()) == 1 for limit in read(text, form).limits)
    paths = {path for clause in read(text, "plan").clauses for path in clause.paths}
    assert set(deletes_listed_in(text)) <= paths


def steps_to_read(text, form):
    """Lines of Python that run, which no clock or load changes."""
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1
        return count

    read(text[:60], form)  # fills the caches
    tracing = sys.gettrace()
    sys.settrace(count)
    try:
        read.__wrapped__(text, form)
    finally:
        sys.settrace(tracing)
    return steps


@pytest.mark.parametrize("form", ["chat", "rules"])
@pytest.mark.parametrize(
    "part",
    [
        "ok ",
        "please fix ",
        "and fix it ",
        "a.py, ",
        "or b, ",
        "| a | b |\n",
        "  wrapped\n",
        "not x. ",
    ],
)
def test_reading_takes_steps_in_proportion_to_the_text(part, form):
    short, long = (steps_to_read("Do not touch a, " + part * n, form) for n in (60, 240))
    assert long < 4.4 * short
