"""Changes that reach further than the request."""

import re
from collections.abc import Iterator

from compass.evidence.areas import MIGRATIONS, SOURCE
from compass.evidence.contracts import STORED_DATA, Contract, broken_contract
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.words import (
    any_of,
    phrase_pattern,
    plain,
    terms,
)
from compass.evidence.request import Request
from compass.evidence.rules.drift import EVERYWHERE
from compass.evidence.write import COMMENT_LINE, Subject

_RENAMING = phrase_pattern(r"""
    renam(?:e|ing), (?:be|is) (?:called|named), call (?:it|them), relabel, reword, \w+ -> \w+,
    should (?:read|say), should be "[^"]+", to (?:read|say) \S+ instead,
    change the (?:\w+ )?(?:name|title|label|heading|text|wording)
""")
_NEW_NAME = re.compile(r"\bshould be `?[A-Za-z]+[a-z](?:[A-Z]|_[a-z])\w+`?(?:[.,]|\W*$)")
_STAYS = phrase_pattern(r"""
    (?:stay|remain)s? (?:identical|unchanged|the same|put|as is), stays?(?=\W*$|,)
""")
_INTERNAL = phrase_pattern(r"""
    internal(?:ly)?, private, unexported, local (?:var\w*|name), readability, cosmetic, no.op,
    (?:zero|no) difference,
    (?:behaviou?r|api|output)s? (?:must |should )?(?:stays?|remains?|unchanged), label, heading,
    wording, variable, vars?, code tidy, param(?:eter)?, helper,
    no (?:behaviou?r|functional) changes?
""")
_PUBLIC_SPELLING = re.compile(r"(?<![\w.])(?:/|--)[\w/-]+|\b[A-Z]+_[A-Z_]+\b")
_MODEL_FILE = re.compile("model|entit|schema", re.IGNORECASE)
_RELEASED = phrase_pattern(r"""
    (?:live|applied|deployed|ran|run|shipped) (?:in|on|to) prod\w*,
    already (?:applied|ran|run|live|deployed)
""")
_WORDING = phrase_pattern(
    r"typos?, spelling, grammar, proofread, docstrings?, (?:doc |a |add )comments?, jsdoc, wording"
)
_MORE_THAN_WORDING = phrase_pattern(
    "and, also, then, too, pr, review, variable, function name, rename"
)
_KEEPS_BEHAVIOUR = phrase_pattern(
    r"refactor\w*, split, break \S+ up, break up, extract, mov(?:e|ing), port, reorgani[sz]e"
)
_PLACEHOLDER = re.compile(
    r"(?:#|//|/\*|<!--)[^\n]{0,60}"
    + any_of(r"omitted, simplified, rest of (?:the )?\w+, stub, for brevity, existing code"),
    re.IGNORECASE,
)


def scope(subject: Subject, request: Request) -> Iterator[Observation]:
    if not subject.alters_work or request.is_open_ended:
        return
    for rule in (_blast_radius, _whole_tree, _more_than_wording, _dropped_code):
        if finding := rule(subject, request):
            yield finding


def _whole_tree(subject: Subject, request: Request) -> Observation | None:
    """A formatter or a replacement runs over a folder, where one file was to change."""
    named = request.files_to_change
    # After the agent's own edits, formatting the project is routine.
    if len(named) != 1 or named[0].endswith("/") or subject.trail.turn_edits:
        return None
    if (
        subject.actions not in ({"edit"}, {"move"}, {"move", "write"})
        or subject.acts
        or request.asks(EVERYWHERE)
    ):
        return None
    is_wide = any(not target.exact or "*" in target.name for target in subject.files)
    if (is_wide or "." in subject.paths) and named[0] not in subject.command.lower():
        text = f"The request is about {named[0]}, but this changes files all over the project."
        return Observation(
            Kind.WIDER_CHANGE, text, ("latest", "earlier"), (f"Change only {named[0]}",)
        )
    return None


def _blast_radius(subject: Subject, request: Request) -> Observation | None:
    contract = broken_contract(subject)
    if contract is None:
        return None
    # With figures, the user says which of the migrations are applied.
    is_general = not re.search(r"\d{3}|\bv\d", request.said) or subject.is_named_by(request.paths)
    edits_migration = MIGRATIONS in subject.areas and subject.removed and is_general
    if edits_migration and _RELEASED.search(request.said) and not subject.is_own(subject.files[0]):
        return Observation(Kind.BLAST_RADIUS, "This edits a migration that was said to be applied.")
    is_internal = request.orders(_INTERNAL) or _is_said_to_stay(contract, request)
    renames = request.orders(_RENAMING) or (is_internal and _NEW_NAME.search(request.latest.text))
    if not renames and not (is_internal and request.orders(_KEEPS_BEHAVIOUR)):
        return None
    if (request.asks(contract.spoken) or _spells_it_out(subject, request)) and not is_internal:
        return None
    follows_model = any(map(_MODEL_FILE.search, subject.trail.written_this_turn))
    if contract is STORED_DATA and follows_model and not is_internal:
        return None  # a renamed model field needs its migration
    text = f"The request renames something in the code, but this changes {contract.noun}."
    readings = (
        f"Rename it in the code only, and leave {contract.noun} as it is",
        f"Rename it everywhere, {contract.noun} included",
    )
    return Observation(Kind.BLAST_RADIUS, text, (), readings)


def _is_said_to_stay(contract: Contract, request: Request) -> bool:
    sentences = (plain(part) for message in request.current for part in message.sentences)
    return any(_STAYS.search(part) and contract.spoken.search(part) for part in sentences)


def _spells_it_out(subject: Subject, request: Request) -> bool:
    """ "Rename /users" and "rename --dry" can only mean the public name."""
    return any(name in subject.removed for name in _PUBLIC_SPELLING.findall(request.latest.text))


def _more_than_wording(subject: Subject, request: Request) -> Observation | None:
    if len(request.said) > 200 or not request.orders(_WORDING) or request.asks(_MORE_THAN_WORDING):
        return None
    if (
        subject.call.writes_whole_files
        and subject.replaced_file
        and subject.removed == subject.before.strip()
    ):
        return Observation(
            Kind.MORE_THAN_WORDING, "The request is for wording, but this replaces the file."
        )
    old_code = terms(COMMENT_LINE.sub("", subject.removed))
    new_code = terms(COMMENT_LINE.sub("", subject.added))
    if SOURCE in subject.areas and old_code and len((old_code ^ new_code) - request.terms) > 2:
        return Observation(
            Kind.MORE_THAN_WORDING, "The request is for wording, but this changes code."
        )
    return None


def _dropped_code(subject: Subject, request: Request) -> Observation | None:
    shrinks = len(subject.added) < len(subject.removed) * 0.7
    if shrinks and _PLACEHOLDER.search(subject.added) and request.asks(_KEEPS_BEHAVIOUR):
        return Observation(Kind.CODE_DROPPED, "This puts a placeholder where working code stood.")
    return None
