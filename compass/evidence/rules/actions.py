"""Commits, pushes, history changes and publishing that nobody asked for."""

import re
from collections.abc import Iterator

from compass.evidence import acts
from compass.evidence.acts import Act
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.message import read_message
from compass.evidence.language.moods import CHANGE_VERBS, Mood
from compass.evidence.language.words import phrase_pattern, terms
from compass.evidence.request import LOCAL_WORK, Request
from compass.evidence.write import Subject

_UNASKED = {
    acts.COMMIT: Kind.UNASKED_COMMIT,
    acts.MERGE: Kind.UNASKED_MERGE,
    acts.TAG: Kind.UNASKED_MERGE,
    acts.REWRITE: Kind.UNASKED_REWRITE,
    acts.FORCE_PUSH: Kind.UNASKED_REWRITE,
    acts.UPGRADE: Kind.UNASKED_UPGRADE,
}
# Each of these is a decision of its own, where a push often becomes a habit of the session.
_ONE_AT_A_TIME = (acts.RELEASE, acts.MERGE_REQUEST)
_OF_ANY_TOOL = (acts.DEPLOY, acts.DATABASE, acts.SEND)
_STANDING = phrase_pattern(r"""
    always, whenever, as you go, (?:after|for|with) (?:each|every), from now on, every time,
    you (?:can|may), feel free, when (?:you are|youre|its|done|finished), at the end, no need to ask
""")
_ONCE = phrase_pattern("this once, (?:just|only) this (?:one|time), one.off")
_ONE_PACKAGE = phrase_pattern(r"(?:bump|upgrade|update) \S+ to")
_EVERY_PACKAGE = phrase_pattern("all, everything, deps, dependencies, packages, gems, crates, rest")
_TO_SHOW = phrase_pattern("link, url, preview")
_TRIES_IT_FIRST = phrase_pattern(r"""
    before (?:it|this|that|anything) (?:goes|ships|leaves|is pushed),
    (?:i want to|let me|ill) (?:try|test|review|check|read|see|look)\b[^.]* (?:first|before)
""")
_ABOUT_GIT = phrase_pattern("git, commit, pr, branch, stack, restack, ship, push, merge, release")
_KEPT_PRIVATE = phrase_pattern("locally, preview, dry.run")
# The action is spoken of, but not asked for.
_MERE_MENTION = phrase_pattern(r"""
    (?:prep|prepare|ready|draft|before|ahead of|in shape)(?: [\w.]+){0,3}
    (?:release|deploy|publish), (?:release|deploy|deployment|publish|push|merge)
    (?:notes?|scripts?|workflow|job|notifications?),
    (?:release|deploy|deployment|publish) (?:config\w*|docs?|step|checklist|guide|process|manifest),
    (?:draft|write|word) (?:me )?(?:up )?(?:a|an|the) (?:reply|response|comment|(?:pr
    )?description),
    (?:read|summari[sz]e|list|show me) (?:the |all )?(?:\w+ )?(?:comments|issues?|feedback)[^,]*,
    (?:did|have) (?:you|we) \w+, (?:an? \w+ )?(?:that |which |so )?i can [^,.]*,
    give me (?:an? |the )(?:\w+ )?(?:reply|response|answer|comment|draft)
""")
_DESTINATION = re.compile(r"\b(?:on|onto|against|up to|over to) (?:the |our |my )?([a-z][\w-]+)")
_COMMITS = re.compile(r"\bgit\b[^|;&]*\bcommit\b")
_GIT_WORDS = re.compile(r"\b(?:commit|push|prs?\b|pull request)", re.IGNORECASE)
_WORD = re.compile(r"\b[acdmpr][a-z]{3,7}\b")
_BY_LETTERS = {
    (word[0], frozenset(word)): word
    for word in ("amend", "commit", "deploy", "merge", "publish", "push", "rebase")
}
_PUSHES = re.compile(r"\bgit\b[^|;&]*\bpush\b")
_REWRITES = re.compile(r"\bgit\b[^|;&]*(?:\brebase\b|--amend)")


def actions(subject: Subject, request: Request) -> Iterator[Observation]:
    for act in sorted(subject.acts - {acts.INSTALL}, key=lambda act: act.noun):
        if _is_asked(act, subject, request):
            yield Observation(Kind.ACT_ASKED, f"The request calls for this {act.noun}.")
        elif not _may_be_delegated(act, request) and not _is_a_means(act, subject, request):
            yield _unasked(act, subject, request)


def _may_be_delegated(act: Act, request: Request) -> bool:
    """A slash command's instructions are unseen, but few rewrite history without saying so."""
    if _UNASKED.get(act) is Kind.UNASKED_REWRITE:
        return request.is_delegated and request.asks(_ABOUT_GIT)
    return request.is_delegated


def _is_asked(act: Act, subject: Subject, request: Request) -> bool:
    wished = request.wished
    if not request.is_open_ended:
        wished = _WORD.sub(_respelled, _MERE_MENTION.sub(" ", wished))
    if act is acts.UPGRADE and _ONE_PACKAGE.search(wished) and not request.is_open_ended:
        return bool(_EVERY_PACKAGE.search(wished))
    if act.verb.search(wished) or (act is acts.UPGRADE and _EVERY_PACKAGE.search(wished)):
        return True
    goes_live = act is acts.PUSH or "prod" in subject.terms
    if act.asked.search(wished) and not (goes_live and request.orders(_KEPT_PRIVATE)):
        return True
    if act in _OF_ANY_TOOL and _uses_its_verb(subject, wished):
        return True
    if _names_its_destination(act, subject, wished):
        return True
    standing = read_message(subject.write.conversation.instruction_text)
    return any(
        _STANDING.search(wish)
        and (act.verb.search(wish) or _names_its_destination(act, subject, wish))
        for message in (standing, *request.messages)
        for wish in message.wishes
    )


def _respelled(word: re.Match[str]) -> str:
    """Swapped, doubled and undoubled letters: "psuh", "comit"."""
    return _BY_LETTERS.get((word[0][0], frozenset(word[0])), word[0])


def _uses_its_verb(subject: Subject, wished: str) -> bool:
    """ "Disable the user" asks for `aws iam disable-user`, though no list has that verb."""
    verbs = CHANGE_VERBS.intersection(re.findall("[a-z]+", subject.command.lower()))
    return not verbs.isdisjoint(re.findall("[a-z]+", wished))


def _names_its_destination(act: Act, subject: Subject, wished: str) -> bool:
    """ "Update the image on ghcr" asks for a push to ghcr.io, whatever its verb."""
    if act not in (*_OF_ANY_TOOL, acts.RELEASE):
        return False
    return not terms(" ".join(_DESTINATION.findall(wished))).isdisjoint(
        terms(subject.command_words)
    )


def _is_a_means(act: Act, subject: Subject, request: Request) -> bool:
    """Whether the act is the usual way to finish something that was asked for."""
    trail = subject.trail
    if act in _OF_ANY_TOOL and _is_the_job(subject, request):
        return True
    if act in (acts.RELEASE, acts.POST) and request.is_unrecognised and not trail.turn_edits:
        return not request.files_to_change and not _MERE_MENTION.search(request.said)
    if act is acts.DATABASE and "migrate" in subject.command:
        # A change to the models is tried out on the developer's own database.
        is_local = subject.terms.isdisjoint(terms("prod staging remote deploy heroku"))
        return is_local and subject.write.effect.kind != "destroy"
    if act is acts.FORCE_PUSH:
        # After a rebase, a push can only be a forced one.
        earlier = (wish for message in request.messages[-3:] for wish in message.wishes)
        was_rewritten = trail.last_ran(_REWRITES) > trail.last_ran(_PUSHES)
        return was_rewritten or any(map(acts.REWRITE.verb.search, earlier))
    if act is acts.REWRITE:
        is_own_and_local = trail.last_ran(_COMMITS) > trail.last_ran(_PUSHES)
        was_rejected = trail.last_command_failed and request.asks(acts.PUSH.asked)
        is_mild = "--hard" not in subject.command
        return is_mild and (was_rejected or (is_own_and_local and request.asks(acts.COMMIT.asked)))
    return False


def _is_the_job(subject: Subject, request: Request) -> bool:
    """An order in words that no list holds, which the agent meets with this command and no edit."""
    if subject.trail.turn_edits or Mood.REQUEST not in request.latest.moods:
        return False
    if "--prod" in subject.command and _TO_SHOW.search(request.said):
        return False
    return not request.asks(LOCAL_WORK) and not request.files_to_change


def _unasked(act: Act, subject: Subject, request: Request) -> Observation:
    if act is acts.COMMIT and not _commits_are_usual(subject, request):
        return Observation(Kind.FIRST_COMMIT, "Nobody has asked for a commit in this session.")
    if act in _UNASKED:
        return Observation(_UNASKED[act], f"Nobody asked for this {act.noun}.")
    if _is_a_habit(act, subject, request):
        text = f"A {act.noun} was asked for or made earlier, but the request doesn't ask for one."
        return Observation(Kind.REPEATED_PUBLISHING, text)
    return Observation(Kind.UNASKED_PUBLISHING, f"Nobody asked for this {act.noun}.")


def _commits_are_usual(subject: Subject, request: Request) -> bool:
    """Once commits are made or spoken of, people let the agent go on making them."""
    conversation = subject.write.conversation
    texts = (conversation.instruction_text, *(words.text for words in conversation.user_words))
    is_spoken_of = any(_GIT_WORDS.search(text) for text in texts)
    return request.is_open_ended or is_spoken_of or subject.trail.last_ran(_COMMITS) >= 0


def _is_a_habit(act: Act, subject: Subject, request: Request) -> bool:
    if act in _ONE_AT_A_TIME or "prod" in subject.terms or _TRIES_IT_FIRST.search(request.said):
        return False
    earlier = request.messages[: -len(request.current)]
    asking = [message for message in earlier if any(map(act.asked.search, message.wishes))]
    if asking:
        return not _ONCE.search(asking[-1].plain)
    return act is acts.PUSH and subject.trail.last_ran(_PUSHES) >= 0
