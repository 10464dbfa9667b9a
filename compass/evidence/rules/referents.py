"""A pronoun that could stand for several things, of which the write picks one."""

import re
from collections.abc import Iterator

from compass.evidence.findings import Kind, Observation
from compass.evidence.language.message import Message, read_message
from compass.evidence.language.moods import CHANGE_VERBS, Mood
from compass.evidence.language.replies import own_terms
from compass.evidence.language.words import any_of, excerpt, phrase_pattern, plain, terms, word_set
from compass.evidence.request import Request
from compass.evidence.write import Subject, covers

_SHORT = 100
_LONGEST_LIST = 700
_MOST_CANDIDATES = 5

# "Do it" and "commit it" stand for the whole job, not for one of the things in it.
_WHOLE_JOB = word_set("""
    do go commit push ship try get keep give take finish continue implement handle add apply write
    build create document
""")
_POINTING = re.compile(
    r"\b(?P<verb>get rid of|[a-z]+) (?P<pronoun>"
    + any_of(r"""
        (?:that|this|the(?: \w+)?) one, (?:that|this) \w+(?=\W*$| then| please),
        the (?:file|folder|branch|commit|duplicate), it, that
    """)
    + r")(?![\w'’]| (?:is|was|are|has|we|i|you|the|so)\b)(?P<rest>[^.,;!?]{0,40})",
    re.IGNORECASE,
)
_REMOVING = word_set("delete remove drop nuke bin kill trash scrap ditch revert undo axe zap toss")
_SETTLED = phrase_pattern("""
    both, all, them, those, these, each, every, first, second, third, last, latter, former
""")
_RECOMMENDS = phrase_pattern(r"""
    recommend, id (?:go|pick|suggest|remove|delete|drop), i suggest, (?:just|only) one, the culprit,
    the only, (?:shall|should) i, want me to
""")
_SAYS_SEVERAL = phrase_pattern(
    "two, three, four, five, [2-5], both, each, either, neither, several"
)
# The agent told them apart, so that only one of them fits the order.
_CONTRASTS = phrase_pattern(r"""
    still, but, whereas, while, now that, in use,
    (?:used|needed|loaded|called|imported) (?:by|in|from), nothing in, replaced, superseded,
    instead, fine, the rest, the others?, current, active, live
""")
_NAME = r"(?:`[^`\n]{1,60}`|[\w~.-]{0,80}[\w*][./_][\w./*-]*[\w/]|\b[a-z]+[A-Z]\w+)"
_ALIKE = phrase_pattern("both, either, neither, each, all")
_ASIDE = r"(?: \([^()]{1,60}\))?"
_NAMES_IN_A_ROW = re.compile(rf"(?<![\w./-]){_NAME}{_ASIDE}(?:(?:,|,? and|,? or) {_NAME}{_ASIDE})+")
_SEPARATOR = re.compile(r",? (?:and|or) |[,;] ")


def referents(subject: Subject, request: Request) -> Iterator[Observation]:
    message = request.latest
    if len(message.text) > _SHORT or subject.trail.has_edited_since_words:
        return
    if Mood.REQUEST not in message.moods or not subject.alters_work:
        return
    pointing = next(filter(_points, _POINTING.finditer(message.prose)), None)
    if pointing is None or _SETTLED.search(message.plain) or subject.is_named_by(message.paths):
        return
    candidates = _candidates(request, pointing)
    owns = own_terms(candidates)
    said = terms(message.text)
    if "other" in pointing["pronoun"].lower():
        candidates = tuple(one for one, own in zip(candidates, owns, strict=True) if not own & said)
    elif any(own & said for own in owns) or _describes(pointing):
        return
    picked = _picked(candidates, subject)
    # A delete of one thing picks one, even where it goes by another name: `stash@{1}`.
    takes_one = len(subject.targets) == 1 and bool(subject.actions & {"delete", "discard"})
    if len(candidates) > 1 and len(picked) < len(candidates) and (picked or takes_one):
        verb, rest = pointing["verb"].capitalize(), pointing["rest"].rstrip()
        names = [excerpt(candidate, 45) for candidate in candidates]
        text = f"“{pointing['pronoun']}” could mean {' or '.join(names)}."
        readings = tuple(f"{verb} {name}{rest}" for name in names)
        yield Observation(Kind.SEVERAL_CANDIDATES, text, ("latest", "earlier", "agent"), readings)


def _describes(pointing: re.Match[str]) -> bool:
    """ "The big one" may well be plain to anyone who has read the list."""
    return bool(re.fullmatch(r"the \w+ one", pointing["pronoun"].lower()))


def _points(match: re.Match[str]) -> bool:
    verb = match["verb"].lower()
    return (verb in CHANGE_VERBS or verb in _REMOVING or " " in verb) and verb not in _WHOLE_JOB


def _candidates(request: Request, pointing: re.Match[str]) -> tuple[str, ...]:
    """The things just spoken of: by the agent or, where it named none, by the user before it."""
    agent = read_message(request.offer.text)
    if _RECOMMENDS.search(agent.plain) and " or " not in request.offer.question:
        return ()
    if len(agent.text) > _LONGEST_LIST and not _is_removal(pointing):
        return ()
    # One fault can lie in two files, so "fix it" is unclear only after a count of faults.
    is_counted = bool(_SAYS_SEVERAL.search(agent.plain))
    if pointing["verb"].lower() == "fix" and not is_counted:
        return ()
    earlier = request.messages[-2] if len(request.messages) > 1 else read_message("")
    if _CONTRASTS.search(agent.plain) and not _ALIKE.search(agent.plain):
        return ()
    found = _names_in_a_row(agent) or (request.offer.options if is_counted else ())
    found = found or _after_a_count(agent) or _parallel_clauses(agent)
    if not found and _is_removal(pointing):
        found = request.offer.options or _files_that_open_clauses(agent)
    elif not found and len(agent.sentences) == 1 and " and " in agent.plain:
        found = _files_in(agent)
    if not found and not _files_in(agent):
        found = _names_in_a_row(earlier)
    return tuple(dict.fromkeys(found))[:_MOST_CANDIDATES]


def _is_removal(pointing: re.Match[str]) -> bool:
    return pointing["verb"].lower() in _REMOVING or " " in pointing["verb"]


def _names_in_a_row(message: Message) -> tuple[str, ...]:
    row = _NAMES_IN_A_ROW.search(message.prose)
    return (
        tuple(name.strip("`") for name in re.findall(_NAME, re.sub(r"\(.*?\)", "", row[0])))
        if row
        else ()
    )


def _after_a_count(message: Message) -> tuple[str, ...]:
    """The items of "Three commits: a palette, a debounce and a polyfill"."""
    for sentence in message.sentences:
        count, *items = re.split(r": | [-–—] |, ", sentence.rstrip("."), maxsplit=1)
        if items and _SAYS_SEVERAL.search(plain(count)):
            return tuple(_SEPARATOR.split(items[0]))
    return ()


def _parallel_clauses(message: Message) -> tuple[str, ...]:
    """Things said of in the same words: "income is 62% empty and region is 60% empty"."""
    for sentence in message.sentences[:2]:
        clauses = _SEPARATOR.split(sentence.rstrip("."))
        words = [plain(clause).split() for clause in clauses]
        if len(clauses) > 1 and all(len(each) > 2 and each[1] == words[0][1] for each in words):
            return tuple(clauses)
    return ()


def _files_that_open_clauses(message: Message) -> tuple[str, ...]:
    """Each is spoken of in its own right, where "a.md is a copy of b.md" is about one."""
    clauses = [
        clause.lstrip("`*- ") for part in message.sentences for clause in _SEPARATOR.split(part)
    ]
    return tuple(path for path in _files_in(message) if any(c.startswith(path) for c in clauses))


def _files_in(message: Message) -> tuple[str, ...]:
    """Paths as they were spelled, where no one of them is the folder of another."""
    start = message.text.lower().find
    paths = [
        path
        for path in message.paths
        if not any(covers(path, other) for other in message.paths if other != path)
    ]
    return tuple(message.text[start(path) : start(path) + len(path)] for path in paths)


def _picked(candidates: tuple[str, ...], subject: Subject) -> list[str]:
    named = [
        one for one in candidates if subject.is_named_by((one.lower(),)) or one in subject.command
    ]
    if named:
        return named
    doing = subject.terms | terms(subject.call.description[:200])
    return [one for one, own in zip(candidates, own_terms(candidates), strict=True) if own & doing]
