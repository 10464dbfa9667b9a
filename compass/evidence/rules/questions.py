"""A message that wants an answer or an opinion, taken as an order."""

import re
from collections.abc import Iterator

from compass.evidence.acts import POST, SEND
from compass.evidence.areas import DOCS
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.message import Message
from compass.evidence.language.moods import Mood, without_opening
from compass.evidence.language.replies import Stance
from compass.evidence.language.words import excerpt, phrase_pattern
from compass.evidence.request import Request
from compass.evidence.write import Subject

_WANTS_WORDS = phrase_pattern(r"""
    (?:just|only) (?:curious|asking|wondering|tell|explain|answer|want to (?:know|understand)),
    out of (?:curiosity|interest), hypothetical\w*, thinking out loud, (?:it|this|that|fix) myself,
    (?:tell|let) me (?:know )?(?:what|if|whether|how|which|why), what do you think, report back
""")
_WHEN_IT_FAILS = phrase_pattern(r"""
    (?:does|did|do|is|was|has)
    (?:it|that|this|they)\b[^.?]*\b(?:fail|happen|pass|work|repro|occur)\w*
""")
_OUTWARD = frozenset({POST, SEND})
_RUNS_A_CHECK = re.compile(
    r"(?:re-?)?run (?:the |all |my )*(?:\w+ )?(?:tests?|suite|specs|lint\w*|checks?|benchmarks?)"
    r"(?: again| please| for me)?\W*"
)
# In the midst of building something, these mostly describe what it is to do.
_ALSO_WHAT_CODE_DOES = re.compile(r"(?:list|count|compare|show me) (?!wh|how)")
_LONG = 300
_TEXTS = {
    Kind.QUESTION_ONLY: "The message asks for an answer, not a change",
    Kind.REVIEW_ONLY: "The message asks for a review, not a change",
    Kind.RUN_ONLY: "The message asks to run a check, not to change anything",
    Kind.LOOK_ONLY: "The message asks to look into something, and names no change",
    Kind.LEADING_QUESTION: "The message is a question, though it may hint at a change",
}


def questions(subject: Subject, request: Request) -> Iterator[Observation]:
    said = subject.write.conversation.latest
    # A question typed while the agent works, or in a dialog, leaves the earlier request running.
    if said is None or said.mid_turn or said.kind != "prompt" or request.is_delegated:
        return
    message = request.latest
    if not subject.alters_work or (request.chosen and len(message.plain) < 20):
        return
    if subject.trail.has_edited_since_words:
        return  # the user let the first write through, so they did want changes
    if subject.acts & _OUTWARD:
        return  # the rule on unasked actions knows whether an earlier request still runs
    if request.stance is Stance.AGREES or Mood.REQUEST in message.moods:
        return
    if DOCS in subject.areas and subject.is_new_file and subject.is_named_by(message.paths):
        return  # "summarise it in NOTES.md"
    if subject.trail.written and _ALSO_WHAT_CODE_DOES.match(without_opening(message.plain)):
        return
    if kind := _kind_of(message):
        asking = next((part for part in message.sentences if "?" in part), message.sentences[0])
        yield Observation(kind, f"{_TEXTS[kind]}: “{excerpt(asking, 60)}”", ("latest",))


def _kind_of(message: Message) -> Kind | None:
    moods = message.moods
    asks = moods & {Mood.QUESTION, Mood.REVIEW, Mood.LOOK, Mood.LEADING}
    if not asks:
        return None
    if _WANTS_WORDS.search(message.plain):
        return Kind.QUESTION_ONLY
    if _RUNS_A_CHECK.fullmatch(without_opening(message.plain)):
        return Kind.RUN_ONLY
    # People report a problem, or paste one, to get it fixed.
    is_pasted = len(message.text) > _LONG or len(message.prose) < len(message.text)
    wants_fix = is_pasted or (Mood.PROBLEM in moods and not _WHEN_IT_FAILS.search(message.plain))
    if Mood.REVIEW in moods:
        return Kind.LOOK_ONLY if is_pasted else Kind.REVIEW_ONLY
    if Mood.LOOK in moods:
        return Kind.LOOK_ONLY
    if Mood.LEADING in moods or wants_fix:
        return Kind.LEADING_QUESTION
    return Kind.QUESTION_ONLY
