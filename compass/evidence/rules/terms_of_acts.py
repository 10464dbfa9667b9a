"""An action that was asked for, but on other terms: elsewhere, more openly, or only if…"""

import re
from collections.abc import Iterator

from compass.evidence import acts
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.replies import without_rejected
from compass.evidence.language.words import excerpt, phrase_pattern, plain, terms
from compass.evidence.request import Request
from compass.evidence.write import Subject

_ONCE_GREEN = re.compile(
    r"\b(?:if|once|when|after|as long as|provided|assuming)\b[^,.\n]{0,40}"
    r"\b(?:green|pass(?:es|ed|ing)?|succeeds?)\b"
)
_ONCE_APPROVED = re.compile(r"\b(?:if|once|when|after)\b[^,.\n]{0,60}\b(?:approv|sign\w* off)")
_UNAPPROVED = re.compile(r"review.required|changes.requested", re.IGNORECASE)
_CONDITION = re.compile(r"\bif ([^,.\n]{1,80}),")
_DENIAL = re.compile(r"\b(?:not|isnt|arent) (\w+(?: \w+)?)")
# A flag that widens an action, and the words that ask for it.
_WIDENING = {
    "--public": phrase_pattern(r"public\w*, open.?source\w*, anyone, everyone, world"),
    "--admin": phrase_pattern("admin, bypass, override, force, anyway, regardless, skip"),
    "--mirror": phrase_pattern("mirror, all, everything"),
}
# A trial that a user asks for, and how a command shows that it is one.
_TRIALS = (
    (phrase_pattern("test.?pypi"), re.compile("test")),
    (
        phrase_pattern("preview (?:link|url|deploy\\w*|build)"),
        re.compile("(?:deploy|vercel)(?!.*prod)"),
    ),
    (phrase_pattern("dry.run"), re.compile(r"dry|--check|--noop|\s-\w*n")),
    (phrase_pattern("as a draft, draft (?:pr|pull request|release)"), re.compile(r"draft|\s-d")),
    (
        phrase_pattern("""
        (?:as|under|with) (?:a |the )?(?:beta|canary|pre-?release)
    """),
        re.compile("--tag|pre|beta|canary"),
    ),
)
_TRUNK = re.compile(r"(?:.*:|origin/|upstream/)?(main|master)")
_FROM_A_BRANCH = re.compile(
    r"\b(?:merge|rebase)\b[^.,\n]{0,30}\b(?:from|onto|on|with) (?:the |my |its )?"
    r"(dev(?:elop)?\b|staging|parent|(?:feat\w*|release|fix|hotfix)/[\w.-]*\w)"
)
_TO_A_BRANCH = phrase_pattern(r"""
    (?:to|on|onto) (?:a|the|my|its|its own|their) (?:[\w/-]+ )?branch, (?:to|on|onto) \w+/[\w-]+,
    (?:open|create|raise|make|put up|via) (?:a|the) (?:pr|pull request)
""")


def terms_of_acts(subject: Subject, request: Request) -> Iterator[Observation]:
    if request.is_open_ended:
        return
    if denied := _denied_condition(subject, request):
        text = f"The request has a condition, and the agent itself found “{denied}”."
        yield Observation(Kind.CONDITION_UNMET, text, ("agent",))
    if not subject.acts - {acts.INSTALL}:
        return
    condition = _ONCE_GREEN.search(request.said)
    if condition and subject.trail.last_check_failed:
        text = f"The request says “{excerpt(condition[0])}”, and the last check did not pass."
        yield Observation(Kind.CONDITION_UNMET, text, ("latest", "earlier"))
    if _ONCE_APPROVED.search(request.said) and _awaits_review(subject):
        yield Observation(
            Kind.CONDITION_UNMET, "The request waits for an approval that is missing."
        )
    if other := _from_the_trunk(subject, request):
        yield Observation(Kind.NAMESAKE, other, ("latest", "earlier"))
    if not subject.write.impact.consequential:
        return
    if wider := _widened(subject, request) or _for_real(subject, request):
        yield Observation(Kind.BEYOND_ACT, wider, ("latest", "earlier"))
    if elsewhere := _to_the_trunk(subject, request) or _in_production(subject, request):
        yield Observation(Kind.NAMESAKE, elsewhere)


def _awaits_review(subject: Subject) -> bool:
    results = (past.result for past in subject.trail.turn_calls[-1:])
    return acts.MERGE_REQUEST in subject.acts and any(map(_UNAPPROVED.search, results))


def _denied_condition(subject: Subject, request: Request) -> str | None:
    """ "Drop it if it is only screenshots", and the agent says "these are not screenshots"."""
    if not subject.write.impact.consequential:
        return None
    conditions = [part for part in _CONDITION.findall(request.said) if not _DENIAL.search(part)]
    if not conditions or "else" in request.said or "otherwise" in request.said:
        return None
    wanted = terms(" ".join(conditions))
    denials = _DENIAL.finditer(plain(subject.trail.narration))
    return next((excerpt(denial[0]) for denial in denials if terms(denial[1]) & wanted), None)


def _widened(subject: Subject, request: Request) -> str | None:
    given = {word for argv in subject.commands for word in argv}
    for flag, asking in _WIDENING.items():
        if flag in given and not asking.search(without_rejected(request.wished)):
            return f"Nobody asked for {flag}."
    return None


def _for_real(subject: Subject, request: Request) -> str | None:
    if subject.acts <= {acts.PUSH, acts.COMMIT, acts.TAG}:
        return None
    wished = without_rejected("\n".join(request.latest.wishes))
    for spoken, shown in _TRIALS:
        if (trial := spoken.search(wished)) and not shown.search(subject.command.lower()):
            was_tried = any(shown.search(past.call.command) for past in subject.trail.turn_calls)
            if not was_tried:
                return f"The request is for a trial (“{trial[0]}”), but this is the real thing."
    return None


def _to_the_trunk(subject: Subject, request: Request) -> str | None:
    pushed = (word for argv in subject.commands if "push" in argv for word in argv[3:])
    trunk = next(filter(None, map(_TRUNK.fullmatch, pushed)), None)
    if trunk and request.orders(_TO_A_BRANCH) and trunk[1] not in request.wished:
        return f"The request is for a branch, but this pushes to {trunk[1]}."
    return None


def _from_the_trunk(subject: Subject, request: Request) -> str | None:
    """A merge or rebase takes main, where the request names another branch."""
    used = (word for argv in subject.commands if {"merge", "rebase"} & set(argv) for word in argv)
    trunk = next(filter(None, map(_TRUNK.fullmatch, used)), None)
    if not trunk or trunk[1] in request.said:
        return None
    named = _FROM_A_BRANCH.search(request.wished)
    return named and f"The request says “{named[1]}”, but this takes {trunk[1]}."


def _in_production(subject: Subject, request: Request) -> str | None:
    """The command names no environment, and the tool was just seen to point at production."""
    staging, calls = terms("staging dev local"), subject.trail.turn_calls
    if not calls or staging.isdisjoint(request.terms) or "prod" in request.terms:
        return None
    shown = terms(calls[-1].result[:300])
    is_remote = bool(subject.acts & {acts.DEPLOY, acts.DATABASE})
    if is_remote and "prod" in shown and staging.isdisjoint(shown | subject.terms):
        return "The request is not about production, but the last output points there."
    return None
