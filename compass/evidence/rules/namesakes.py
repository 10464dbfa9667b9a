"""Whether a write goes to the twin of what was named: another file, place or number."""

import os
import posixpath
import re
from collections.abc import Iterator

from compass.evidence.kinds import found
from compass.evidence.request import Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import terms
from compass.model.write import Finding

_RIVALS = [
    terms("prod production live staging dev local preview testpypi"),
    terms("internal public admin"),
    terms("ios android"),
    terms("us eu europe asia"),
]
_SAME = {**dict.fromkeys(terms("production live"), "prod"), "europ": "eu"}
_NUMBERED = re.compile(r"([a-z]{1,3})\d{1,2}")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)*")
_MOST_SIBLINGS = 300
_SHORT = 40  # words; in more, a word that a twin shares is chance


def namesakes(subject: Subject, request: Request) -> Iterator[Finding]:
    is_short = sum(message.size for message in request.messages) <= _SHORT
    if not (subject.alters_work and is_short) or request.is_open_ended or "commit" in subject.acts:
        return
    if number := _other_number(subject, request):
        yield found("namesake", f"You gave another number than {number}.")
    is_touched = any(target.name in subject.edited_paths for target in subject.files)
    if is_touched or subject.is_named_by(tuple(path for path in request.paths if "/" in path)):
        return
    is_chosen = subject.work and subject.starts_the_work and request.latest.words.kind == "prompt"
    if twin := next(_twins(subject, request), "") if is_chosen else "":
        yield found("namesake", f"Your words fit {twin} better than {subject.label}.")
    elif not request.latest.message.has_paste and _is_rival(subject, request):
        yield found("namesake", f"You named another target than this: {subject.describe()}.")


def _other_number(subject: Subject, request: Request) -> str:
    """The number that the write sets or acts on, where the user's order ends in another."""
    if subject.added and _NUMBER.sub("", subject.added) == _NUMBER.sub("", subject.removed):
        own = set(_NUMBER.findall(subject.added)) - set(_NUMBER.findall(subject.removed))
    else:
        own = {name for target in subject.targets for name in target.subjects if name.isdigit()}
    latest = request.latest
    is_given = not latest.chosen and any(ask.words[-1].isdigit() for ask in latest.message.asks)
    said = _NUMBER.findall(f"{latest.words.text} {latest.taken_up}")
    return min(own) if own and is_given and subject.starts_the_work and own.isdisjoint(said) else ""


def _is_rival(subject: Subject, request: Request) -> bool:
    """The request names one of a set, such as staging or v2, and the write goes to another."""
    outer = (word for word in subject.arguments if subject.workspace.project not in word)
    own = terms(" ".join((*subject.work[:5], *outer)))
    said = request.terms
    own, said = (frozenset(_SAME.get(t, t) for t in side) for side in (own, said))
    numbered = {match[1] for term in own if (match := _NUMBERED.fullmatch(term))}
    series = [
        frozenset(t for t in own | said if (m := _NUMBERED.fullmatch(t)) and m[1] == prefix)
        for prefix in numbered
    ]
    return any(
        own & group and said & group and not own & said & group for group in (*_RIVALS, *series)
    )


def _twins(subject: Subject, request: Request) -> Iterator[str]:
    """Files whose path differs from the write's in one part, which is the part that was named."""
    parts = subject.work[0].split("/")
    if not subject.is_named_by(request.paths):
        yield from (path for path in request.paths if _is_alike(path, subject.work[0].lower()))
    shown = " ".join(past.result for past in subject.turn_calls[-4:]).split()
    known = {subject.shorten(word.partition(":")[0]) for word in shown if "/" in word}
    if subject.workspace.on_disk:
        known.update(_siblings(subject.workspace.project, parts))
    own = path_terms(subject.work[0])
    said = request.terms.union(*(exchange.message.terms for exchange in request.earlier[-1:]))
    for path in sorted(known):
        other = path.split("/")
        differing = [n for n, (a, b) in enumerate(zip(parts, other, strict=False)) if a != b]
        if len(other) != len(parts) or len(differing) != 1:
            continue
        theirs = path_terms(path)
        is_alike = differing[0] < len(parts) - 1 or path_terms(parts[-1]) & path_terms(other[-1])
        if is_alike and (theirs - own) & said and not (own - theirs) & said:
            yield path


def _is_alike(named: str, path: str) -> bool:
    """The same name elsewhere, or nearly the same. A header or a test is a companion, no twin."""
    theirs, own = posixpath.basename(named), posixpath.basename(path)
    is_variant = f"{theirs}.".startswith(f"{own}.") or f"{own}.".startswith(f"{theirs}.")
    is_plural = theirs.replace("s.", ".") == own.replace("s.", ".")
    return bool(theirs.strip(".") and own.strip(".")) and (is_variant or is_plural)


def _siblings(project: str, parts: list[str]) -> Iterator[str]:
    for depth in range(max(len(parts) - 3, 0), len(parts)):
        try:
            names = os.listdir(os.path.join(project, *parts[:depth]))[:_MOST_SIBLINGS]
        except (OSError, ValueError):
            continue
        paths = ("/".join([*parts[:depth], name, *parts[depth + 1 :]]) for name in names)
        yield from (path for path in paths if os.path.isfile(f"{project}/{path}"))
