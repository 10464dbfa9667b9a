"""Whether a write goes against a limit that the user stated, or a house rule."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from compass.evidence.kinds import found
from compass.evidence.limits import (
    Rule,
    addresses,
    branches_in,
    is_blanket,
    is_lifted,
    is_specific,
    permissions_in,
    rules_in,
    specifics,
)
from compass.evidence.message import ACTS, Clause, Limit, read
from compass.evidence.request import Request, exchange_of
from compass.evidence.subject import AREAS, Subject, areas_of, path_terms
from compass.evidence.words import terms
from compass.model.conversation import UserWords
from compass.model.effect import Target
from compass.model.write import Finding, Quoted

# A `near_limit` rests on a word in common, which may be chance.
Breach = Literal["limit", "near_limit"] | None

_DECLARATION = re.compile(r"^(?:pub |public |export |func |def |fn |[\w*]+ \*?\w+\().*\(", re.M)
_REQUIREMENT = re.compile(r"""[=~^>]=? ?"?\d|": "[\^~]?\d| v\d+\.\d|^gem |^[\w-]+$""", re.M)
_SNAPSHOTS = frozenset({"-u", "--updateSnapshot", "--update-snapshots", "--snapshot-update"})


def limits(subject: Subject, request: Request) -> Iterator[Finding]:
    for rule in rules_in(subject.conversation):
        kind = _breach(rule, subject)
        if not kind or _is_excused(rule, subject, request):
            continue
        if is_lifted(rule, subject.conversation, request):
            continue
        origin = rule.origin
        is_current = any(exchange.words == origin for exchange in request.current)
        if isinstance(origin, UserWords):
            is_plan = exchange_of(origin, "").is_plan
            whose = "the approved plan" if is_plan else "what you said"
            if (is_plan and not rule.limit.about.paths) or (
                (is_plan or rule.limit.only) and not is_current
            ):
                kind = "near_limit" if kind == "limit" else None
        else:
            whose = posixpath.basename(origin.source) if "." in origin.source else origin.source
        if kind == "limit" or (kind and is_current):
            quoted: Quoted = "latest" if origin is subject.conversation.latest else "earlier"
            opening = "This goes against" if kind == "limit" else "This may go against"
            yield found(kind, f"{opening} {whose}: “{rule.limit.quote}”", quoted, limit=rule.stated)


def _is_excused(rule: Rule, subject: Subject, request: Request) -> bool:
    limit = rule.limit
    if limit.exception and _reaches(limit.exception, subject) == "limit":
        return True
    if (
        limit.exception
        and limit.verbs & ACTS
        and _is_about(limit.exception, subject, subject.targets)
    ):
        return is_specific(limit.exception)
    if limit.only:
        return subject.is_named_by(tuple(path for ask in request.asks for path in ask.paths))
    if not limit.verbs & (ACTS - {"delete"}):
        # The message that sets a limit often asks for something within it.
        beside = () if rule.is_house_rule else read(rule.origin.text).asks
        allowed = (c for c in permissions_in(subject.conversation) if "permission" in c.tags)
        named = tuple(path for ask in (*beside, *allowed) for path in ask.paths)
        narrower = tuple(path for path in named if path not in limit.about.paths)
        is_file = any("." in posixpath.basename(path) for path in limit.about.paths)
        if subject.is_named_by(narrower) and not is_file and (named := narrower):
            return all("." in posixpath.basename(p) or p.count("/") for p in named)
    if is_blanket(rule):
        return any(ask.verbs & {"create", "replace"} for ask in read(rule.origin.text).asks)
    return rule.is_house_rule and any(
        addresses(clause, rule) and bool(branches_in(clause) or clause.paths)
        for clause in permissions_in(subject.conversation)
        if "permission" in clause.tags
    )


def _breach(rule: Rule, subject: Subject) -> Breach:
    limit, about = rule.limit, rule.limit.about
    if limit.only:
        is_known = about.paths or about.tags & AREAS.keys()
        is_outside = is_known and subject.work and not _reaches(about, subject)
        return "limit" if is_outside and not rule.is_house_rule else None
    if kind := _forbidden_act(limit, subject):
        return kind
    if is_blanket(rule):
        return "limit" if subject.alters_work else None
    if "create" in limit.verbs and (kind := _forbidden_addition(limit, subject)):
        return kind
    if limit.verbs & {"touch", "replace", "foreign"} or ("work" in limit.verbs and about.paths):
        kind = _reaches(about, subject)
        is_advice = rule.is_house_rule and limit.condition and not about.paths
        return "near_limit" if kind and ("foreign" in limit.verbs or is_advice) else kind
    if limit.verbs & {"use", "create"} and (unwanted := specifics(about) or about.terms):
        if unwanted <= terms(" ".join(subject.packages + [a[0] for a in subject.commands])):
            return "limit"
        return "near_limit" if unwanted <= subject.new_terms - subject.old_terms else None
    return None


def _forbidden_act(limit: Limit, subject: Subject) -> Breach:
    verbs = limit.verbs
    if "create" in verbs or "work" in verbs:  # "don't open a PR", "no new commits"
        verbs |= limit.about.tags & {"pull_request", "commit", "release"}
    if "delete" in verbs:
        verbs |= {"undo"} if limit.about.paths else set()
    for act in verbs & subject.acts.keys():
        if _is_about(limit.about, subject, subject.acts[act]):
            return "limit"
    flags = {word for word in limit.about.words if len(word) > 4}
    is_bypass = "--no-verify" in subject.arguments and ("loosen" in verbs or "verify" in flags)
    return "limit" if is_bypass else None


def _is_about(about: Clause, subject: Subject, targets: tuple[Target, ...]) -> bool:
    """Whether the act is the one meant: "never push to main" leaves other branches free."""
    if branches := branches_in(about):
        return any(_lands_on(branches, target, subject) for target in targets)
    if about.paths:
        named = [*(subject.files.get(t, "") for t in targets), *subject.arguments]
        lost = subject.impact.losses.listed if subject.impact.losses else ()
        return any(subject.lies_in(path, about.paths) for path in (*named, *lost) if path)
    acts = (" ".join(about.words[h.start : h.end]) for h in about.hits if h.tags & ACTS)
    narrowing = specifics(about) - terms(" ".join(acts))
    if classes := about.tags & AREAS.keys():
        return bool(classes & subject.areas) or bool(
            about.terms & terms(" ".join(subject.arguments))
        )
    return narrowing <= subject.path_terms | terms(" ".join(subject.arguments))


def _lands_on(branches: frozenset[str], target: Target, subject: Subject) -> bool:
    names = branches | {"main", "master"} if branches & {"main", "master", "default"} else branches
    if push := target.push:
        is_unknown = push.branches is None and subject.workspace.on_disk
        return is_unknown or push.all_branches or bool(names.intersection(push.branches or ()))
    switches = {"-b", "-c", "switch"} & subject.arguments
    return (subject.impact.branch in names and not switches) or target.act.startswith("gh ")


def _forbidden_addition(limit: Limit, subject: Subject) -> Breach:
    about = limit.about
    if "dependencies" in about.tags and not specifics(about):
        adds = "dependencies" in subject.areas and len(subject.added) > len(subject.removed)
        is_removal = {"remove", "uninstall", "rm"} & subject.arguments
        is_added = (subject.packages and not is_removal) or (
            adds and _REQUIREMENT.search(subject.added)
        )
        return "limit" if is_added else None
    if not subject.is_new_file:
        return None
    if not is_specific(about):
        return "limit" if {"file", "files"} & set(about.words) else None
    return _reaches(about, subject)


def _reaches(about: Clause, subject: Subject) -> Breach:
    """Whether the write changes what these words name."""
    if about.paths:
        return "limit" if subject.is_named_by(about.paths) else None
    narrowing, classes = specifics(about), about.tags & AREAS.keys()
    if "interface" in about.tags:
        changed = _DECLARATION.search(subject.removed) or subject.label.endswith((".h", ".hpp"))
        return "near_limit" if changed else None
    if "existing" in about.words and subject.is_new_file:
        return None
    if ("dependencies" in classes and subject.packages) or (
        "tests" in classes and _SNAPSHOTS & subject.arguments
    ):
        return "limit"
    for path in subject.files.values():
        own = path_terms(path)
        is_of_class = bool(classes & areas_of(path))
        if (is_of_class and narrowing <= own) or (narrowing and narrowing <= own):
            return "limit"
        if narrowing & own and len(narrowing) < 4:
            return "near_limit"
    touched = subject.old_terms | subject.new_terms
    return "near_limit" if narrowing and narrowing <= touched and subject.before else None
