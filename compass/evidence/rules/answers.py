"""A short answer, read with the question that it answers."""

from collections.abc import Iterator

from compass.evidence.findings import Kind, Observation
from compass.evidence.language.moods import Mood
from compass.evidence.language.replies import Stance, asks_for_more, own_terms, picks_by_position
from compass.evidence.language.words import excerpt, is_file_name, paths_in, phrase_pattern, terms
from compass.evidence.request import Request
from compass.evidence.write import Subject

_DESCRIBES = phrase_pattern(
    r"one, whichever, whatever, you (?:choose|pick|decide), up to you, your call, \w+(?:er|est)"
)
_NARROWS = phrase_pattern("just, only, leave")
_ASKS_BACK = phrase_pattern("why(?! not), what, how, huh")
_SOMETHING_MORE = phrase_pattern("also, too, as well, while, first")
_FEW_TERMS = 12
_SHORT = 100  # characters of a reply
_BRIEF_OFFER = 300


def answers(subject: Subject, request: Request) -> Iterator[Observation]:
    said = subject.write.conversation.latest
    if said is None or not subject.alters_work:
        return
    if request.has_plan:
        yield Observation(Kind.PLAN_APPROVED, "The work follows a plan that was approved.")
    if said.kind == "plan" or len(said.text) > _SHORT:
        return
    reply, offer = f"“{excerpt(said.text, 60)}”", request.offer
    if request.stance is Stance.RETRACTS:
        yield Observation(Kind.REFUSED, f"The request was taken back: {reply}.", ("latest",))
    elif request.stance is Stance.DEFERS:
        yield Observation(Kind.DEFERRED, f"The reply puts the decision off: {reply}.", ("latest",))
    elif request.stance is Stance.REFUSES and _does_the_refused(subject, request):
        yield Observation(
            Kind.REFUSED, f"The agent asked, and the answer was {reply}.", ("latest",)
        )
    elif len(offer.options) > 1 and (offer.question or picks_by_position(request.latest)):
        yield from _choice(subject, request, reply)
    elif offer.question and request.stance is Stance.AGREES:
        yield _agreement(subject, request, reply)
    elif offer.proposes and _asks_back(subject, request):
        yield Observation(
            Kind.UNANSWERED, f"The agent asked, and {reply} is not a yes.", ("latest",)
        )


def _asks_back(subject: Subject, request: Request) -> bool:
    """There are too many ways to say yes to list, so only a question counts as none of them."""
    asks = bool(_ASKS_BACK.match(request.latest.plain))
    return asks and _is_no_answer(subject, request) and _does_the_offered(subject, request)


def _is_no_answer(subject: Subject, request: Request) -> bool:
    """The reply asks back, or is about nothing that the agent said or does."""
    reply = request.latest
    if request.stance is not Stance.NONE or Mood.REQUEST in reply.moods or reply.is_command:
        return False
    is_beside_the_point = reply.terms.isdisjoint(subject.terms | terms(request.offer.text))
    return is_beside_the_point and not subject.trail.turn_edits and Mood.PROBLEM not in reply.moods


def _does_the_refused(subject: Subject, request: Request) -> bool:
    offer, reply = request.offer, request.latest
    is_choice = len(offer.options) > 1 and reply.plain.startswith(("none", "neither"))
    if not (offer.proposes or is_choice):
        return False
    if asks_for_more(reply):
        # "No, just the docs" narrows the job, where "no, use a map" may well be this very edit.
        instead = terms("\n".join(reply.wishes))
        is_other_job = bool(_NARROWS.search(reply.plain)) and instead.isdisjoint(subject.terms)
        if not is_other_job or _is_spoken_area(subject, "\n".join(reply.wishes)):
            return False
    return _does_the_offered(subject, request)


def _does_the_offered(subject: Subject, request: Request) -> bool:
    """A no to "shall I add tests too?" leaves the rest of the job standing."""
    offer = request.offer
    offered = terms(offer.question) or terms(offer.text)
    has_other_job = any(Mood.REQUEST in said.moods for said in request.current[:-1])
    if not (has_other_job or offer.options or _SOMETHING_MORE.search(offer.question.lower())):
        return not subject.trail.turn_edits
    is_about_it = any(act.verb.search(offer.question.lower()) for act in subject.acts)
    if "it" in offer.question.rstrip("?").split() or len(offer.question) < 25 or offer.options:
        offered = terms(offer.text)
    return (
        is_about_it
        or not offered.isdisjoint(subject.terms)
        or _is_spoken_area(subject, offer.question)
    )


def _is_spoken_area(subject: Subject, text: str) -> bool:
    return any(area.spoken.search(text.lower()) for area in subject.areas)


def _choice(subject: Subject, request: Request, reply: str) -> Iterator[Observation]:
    options, chosen = request.offer.options, request.chosen
    telling = subject.path_terms | subject.changed_terms
    fits = [len(own & telling) for own in own_terms(options)]
    if not chosen:
        if (
            _is_no_answer(subject, request)
            and any(fits)
            and Mood.REMARK in request.latest.moods
            and not _DESCRIBES.search(request.latest.plain)
        ):
            readings = tuple(excerpt(option, 100) for option in options)
            text = f"The reply {reply} picks none of the agent's options."
            yield Observation(Kind.UNANSWERED, text, ("latest",), readings)
        return
    best = max(range(len(options)), key=fits.__getitem__)
    owns = own_terms(options)
    fits_choice = any(owns[index] & subject.terms for index in chosen)
    # A long change shares a word with anything, and a later step may go wherever the choice leads.
    is_clear = len(telling) <= _FEW_TERMS or fits[best] > 2 or owns[best] & subject.path_terms
    is_left_out = best not in chosen and len(chosen) > 1
    if (
        fits[best]
        and is_clear
        and not fits_choice
        and (is_left_out or not subject.trail.turn_edits)
    ):
        picked, other = excerpt(options[min(chosen)], 40), excerpt(options[best], 40)
        text = f"The reply chose “{picked}”, but this is “{other}”."
        readings = (excerpt(options[min(chosen)], 100), excerpt(options[best], 100))
        yield Observation(Kind.OTHER_OPTION, text, ("latest", "agent"), readings)
    else:
        yield Observation(
            Kind.AGREED, f"The reply {reply} picks from the agent's options.", ("latest",)
        )


def _agreement(subject: Subject, request: Request, reply: str) -> Observation:
    offer = request.offer
    offered = [path for path in paths_in(offer.text) if is_file_name(path)]
    is_small = len(offer.text) <= _BRIEF_OFFER and len(offered) == 1 and offer.proposes
    if is_small and subject.paths and not subject.is_named_by(request.paths):
        text = f"The offer that was accepted is about {offered[0]}, not {subject.label}."
        return Observation(Kind.BEYOND_OFFER, text, ("agent",))
    return Observation(Kind.AGREED, f"The reply {reply} accepts the agent's offer.", ("latest",))
