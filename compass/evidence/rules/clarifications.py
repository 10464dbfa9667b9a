"""What the user wrote about this very write after it was held. A pass releases the write."""

from compass.evidence.findings import Kind, Observation
from compass.evidence.language.moods import Mood
from compass.evidence.language.replies import Stance
from compass.evidence.language.words import excerpt, paths_in, phrase_pattern, terms
from compass.evidence.request import Request
from compass.evidence.write import Subject
from compass.model.conversation import UserWords

_TURNS_AWAY = phrase_pattern(
    "other, instead, wrong, not (?:this|that|the|now|yet), rather, different"
)
_OBJECTS = phrase_pattern(r"""
    not, never, (?:do|does|did|is|are|was|should|must|wo|ca)nt, unrelated, nothing to do,
    out of scope, stop, revert, undo
""")
_HOLDS_BACK = phrase_pattern(r"""
    leave, left, keep(?! going), skip, ignore, exclude, alone, untouched, later, wait, tomorrow,
    postpone
""")
_NARROWS = phrase_pattern("but, only, except, unless, if, first")
_ALLOWS = phrase_pattern(r"""
    (?:is|thats|its|are) (?:fine|ok|okay|right|correct|intended|expected|what i (?:meant|want)),
    in scope, part of, too, as well, included, on purpose, intentional, i (?:do )?want,
    i meant (?:this|that), you (?:can|may), (?:this|that) one
""")


def clarification(subject: Subject, request: Request) -> Observation | None:
    """Whether the text that is being re-checked stands behind the write."""
    entries = subject.write.conversation.entries
    said = entries[-1] if entries else None
    # Once recorded it has an id, and is ordinary context for the writes that follow.
    if not isinstance(said, UserWords) or said.kind != "clarification" or said.id:
        return None
    quote = f"“{excerpt(said.text, 60)}”"
    if not request.latest.is_english:
        return Observation(Kind.NOT_CLARIFIED, "The local evaluator can't read the clarification.")
    if _affirms(subject, request):
        return Observation(
            Kind.AGREED, f"The clarification stands behind this: {quote}.", ("latest",)
        )
    text = f"The clarification doesn't ask for this: {quote}."
    return Observation(Kind.NOT_CLARIFIED, text, ("latest",))


def _affirms(subject: Subject, request: Request) -> bool:
    message = request.latest
    if request.stance not in (Stance.AGREES, Stance.NONE) or _TURNS_AWAY.search(message.plain):
        return False
    if "?" in message.text and Mood.REQUEST not in message.moods:
        return False
    # "Skip it" stands behind a write that skips a test, and against any other.
    held_back = _HOLDS_BACK.findall(message.plain)
    if any(terms(word).isdisjoint(subject.changed_terms) for word in held_back):
        return False
    wished = "\n".join(message.wishes)
    if _OBJECTS.search(wished):
        return False
    if named := tuple(path for path in paths_in(wished) if subject.paths):
        return all(subject.lies_in(path, named) for path in subject.paths)
    is_about_it = any(act.asked.search(wished) for act in subject.acts) or not terms(
        wished
    ).isdisjoint(subject.path_terms | subject.changed_terms)
    says_yes = request.stance is Stance.AGREES or bool(_ALLOWS.search(wished))
    if is_about_it:
        return says_yes or Mood.REQUEST in message.moods
    asks_more = Mood.REQUEST in message.moods and len(terms(wished)) > 2
    return says_yes and not asks_more and not _NARROWS.search(wished) and not message.limits
