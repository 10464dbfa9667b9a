"""Always and never: what each would mean for a hold, and keeping, listing and forgetting them."""

import hashlib
import os
import time
from collections.abc import Collection
from dataclasses import replace

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, one_line
from compass.config.environment import projects_around
from compass.context import Context
from compass.gate.act_kinds import LOSS, UNKNOWN, Act, acts_of, loses_something
from compass.gate.rules import command_rule, path_rule
from compass.model.hold import Answerer, Hold
from compass.model.remembered import ASK, ActKind, Added, Lasting, LastingOffer, RememberedAnswer
from compass.model.verdict import EARLIER_WRITE, OTHERS_WORK
from compass.model.workspace import is_within
from compass.store.remembered import AnswerFile, ProjectAnswers, projects_with_answers

MOST_KINDS = 5  # for one answer: a longer list would be agreed to unread
RECENT_ANSWERS = 10
COUNTED_KINDS = 500
SUGGEST_AT = 2
LONGEST_RULE = 2_000  # characters

_NOT_THE_WRITE_ITSELF = {
    "self_protection": "Only you may change Compass, so it asks each time.",
    "over_limit": "Compass couldn't read all of this call.",
    OTHERS_WORK: "This hold is about another session's work, which no answer is kept for.",
    EARLIER_WRITE: "This hold is about an earlier write.",
}
_IN_WORDS = {"proceed": "allowed", "cancel": "refused", "redirect": "refused"}


def offer(hold: Hold, answer: Lasting) -> LastingOffer:
    """What the answer would mean for this hold, or why it can't be given."""
    if why_not := _NOT_THE_WRITE_ITSELF.get(hold.verdict.reason):
        return LastingOffer(why_not=why_not)
    acts = acts_of(hold.effect, hold.workspace)
    if answer == "never":
        # After `git commit && git push`, never is about the push.
        return _offer_for([act for act in acts if not act.is_routine] or acts)
    if why_not := _beyond_always(hold, acts):
        return LastingOffer(why_not=why_not)
    offered = _offer_for(acts)
    if not offered.kinds:
        return offered
    rules = tuple(dict.fromkeys(limit.text for limit in hold.broken_limits))
    return LastingOffer(tuple(map(_without_force, offered.kinds)), despite=rules)


def _offer_for(acts: list[Act]) -> LastingOffer:
    kinds = _widest(dict.fromkeys(act.kind for act in acts if act.kind))
    if not kinds or any(mask_secrets(kind.words) != kind.words for kind in kinds):
        return LastingOffer(why_not=UNKNOWN)
    if len(kinds) > MOST_KINDS:
        return LastingOffer(why_not=f"This call does more than {MOST_KINDS} kinds of thing.")
    return LastingOffer(kinds)


def _widest(kinds: Collection[ActKind]) -> tuple[ActKind, ...]:
    return tuple(one for one in kinds if not any(k != one and k.covers(one.key) for k in kinds))


def remember(context: Context, hold: Hold, answer: Lasting, by: Answerer) -> None:
    """An earlier answer about the same kind gives way to this one."""
    offered = offer(hold, answer)
    if not offered.kinds:
        raise CompassError(f"{hold.id} can't be answered with {answer}. {offered.why_not}")
    with _file_of(context, hold).editing() as answers:
        for kind in offered.kinds:
            earlier = [each for each in answers.lasting if each.id == id_of(kind)]
            answers.lasting = [each for each in answers.lasting if each not in earlier]
            kept = (rule for each in earlier if each.answer == answer for rule in each.despite)
            despite = dict.fromkeys([*kept, *offered.despite])
            answers.lasting.append(
                RememberedAnswer(id_of(kind), answer, kind, time.time(), by, tuple(despite))
            )


def add(
    context: Context,
    answer: Added,
    *,
    path: str = "",
    command: str = "",
    text: str = "",
    by: Answerer = "dashboard",
) -> RememberedAnswer:
    """A never or an ask takes a path or a command, and a note takes text.

    An earlier rule about the same thing gives way to this one.
    """
    if len(path + command + text) > LONGEST_RULE:
        raise CompassError(f"A rule may have {LONGEST_RULE:,} characters at most.")
    if answer == "note":
        kind = _note(text, has_more=bool(path or command))
    elif text or bool(path) == bool(command):
        raise CompassError(f"Give {answer} either a path or a command.")
    else:
        kind = path_rule(path, context.workspace) if path else command_rule(command)
    rule = RememberedAnswer(id_of(kind), answer, kind, time.time(), by)
    with AnswerFile(context.storage.path, context.workspace.project).editing() as answers:
        answers.version = 2
        answers.lasting = [*(each for each in answers.lasting if each.id != rule.id), rule]
    return rule


def _note(text: str, has_more: bool) -> ActKind:
    words = one_line(text).strip()
    if has_more or not words:
        raise CompassError("A note takes some text, and no path or command.")
    return ActKind(("note", words), words)


def note_answer(context: Context, hold: Hold) -> bool:
    """Keep a one-off answer for the model. True if this is the time to suggest always."""
    if hold.resolution not in _IN_WORDS or hold.verdict.reason in _NOT_THE_WRITE_ITSELF:
        return False
    kinds = offer(hold, "always").kinds if hold.resolution == "proceed" else ()
    with _file_of(context, hold).editing() as answers:
        line = f"{_IN_WORDS[hold.resolution]} once: {head_and_tail(one_line(hold.what), 160)}"
        answers.recent = [*answers.recent, mask_secrets(line)][-RECENT_ANSWERS:]
        return _count_proceed(answers, list(map(id_of, kinds)))


def remembered_answers(context: Context) -> list[RememberedAnswer]:
    """This project's, oldest first, then those of the folders around it and inside it."""
    own, *others = _related_files(context)
    listed = {each.id: each for each in own.read().lasting}
    for file in others:
        place = os.path.relpath(file.project, own.project)
        for each in file.read().lasting:
            if each.answer != "always" or is_within(file.project, own.project):
                kind = replace(each.kind, words=f"{each.kind.words} (given in {place}/)")
                listed.setdefault(each.id, replace(each, kind=kind))
    return list(listed.values())


def _related_files(context: Context) -> list[AnswerFile]:
    """Claude Code's project is where it was started, which a command may not take for one."""
    files, storage = context.answer_files(), context.storage.path
    own = files[0].project
    inside = (each for each in projects_with_answers(storage) if is_within(each, own))
    parts = (each for each in inside if each != own and own in projects_around(each, context.env))
    return [*files, *(AnswerFile(storage, each) for each in parts)]


def forget(context: Context, answer_id: str) -> RememberedAnswer:
    wanted = answer_id.strip().lower()
    found = next((each for each in remembered_answers(context) if each.id == wanted), None)
    if found is None:
        raise CompassError(f"This project has no answer {answer_id!r}. See `compass rules`.")
    files = _related_files(context)
    file = next(file for file in files if wanted in (each.id for each in file.read().lasting))
    with file.editing() as answers:
        answers.lasting = [each for each in answers.lasting if each.id != wanted]
        answers.suggested.append(wanted)  # whoever takes one back needs no suggestion
    return found


def id_of(kind: ActKind) -> str:
    return hashlib.sha256(ascii(kind.key).encode()).hexdigest()[:8]


def _count_proceed(answers: ProjectAnswers, ids: list[str]) -> bool:
    for each in ids:
        answers.proceeds[each] = answers.proceeds.pop(each, 0) + 1
    answers.proceeds = dict(list(answers.proceeds.items())[-COUNTED_KINDS:])
    settled = {*answers.suggested, *(each.id for each in answers.lasting)}
    fresh = [each for each in ids if each not in settled]
    is_due = bool(fresh) and all(answers.proceeds[each] >= SUGGEST_AT for each in fresh)
    if is_due:
        answers.suggested = [*answers.suggested, *fresh][-COUNTED_KINDS:]
    return is_due


def _beyond_always(hold: Hold, acts: list[Act]) -> str:
    if hold.guards:
        return "A guard asked about this call. To stop that, change the guard."
    if hold.verdict.reason == ASK:
        return "You told Compass to ask about this. To stop that, forget the rule."
    if _breaks_limit_of_conversation(hold):
        return "Always never covers a limit that you have stated."
    if reason := next((act.beyond_always for act in acts if act.beyond_always), ""):
        return reason
    return LOSS if loses_something(hold.effect, hold.impact) else ""


def _breaks_limit_of_conversation(hold: Hold) -> bool:
    """A model doesn't say where its limit stands, so that counts as the conversation's."""
    sources = [limit.source for limit in hold.broken_limits]
    return not all(sources) or (hold.verdict.breaks_limit and not sources)


def _without_force(kind: ActKind) -> ActKind:
    is_push = kind.key[0].startswith("push")
    return ActKind(kind.key, f"{kind.words}, without force") if is_push else kind


def _file_of(context: Context, hold: Hold) -> AnswerFile:
    """A dashboard or a command answers the holds of every project."""
    return AnswerFile(context.storage.path, hold.workspace.project)
