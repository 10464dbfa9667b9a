"""An objection to a write that has already run, and the hold that a later write gets for it."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, printable
from compass.model.authors import CommandChanges
from compass.model.hold import EarlierWrite
from compass.model.verdict import EARLIER_WRITE, Verdict
from compass.model.wording import describe
from compass.model.write import ProposedWrite

_DIFF_CHARS = 20_000
_MOST_PATHS = 50
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)


class Objection(BaseModel):
    """It is kept in the session's state until a later write has been held for it."""

    version: int = 1
    write: EarlierWrite
    call_id: str
    turn: str
    verdict: Verdict
    held_write: str = ""  # the key of the write that was held for it


def objection_to(write: ProposedWrite, key: str, verdict: Verdict, can_undo: bool) -> Objection:
    paths = [write.workspace.shorten(t.name) for t in write.effect.targets if t.is_path]
    earlier = EarlierWrite(
        key=key,
        description=_storable(describe(write.effect, write.workspace)),
        command=_storable(write.effect.bare_command),
        diff=_storable(_diff(write)),
        paths=list(map(_storable, paths[:_MOST_PATHS])),
        score=verdict.score,
        undo_id=key if paths and can_undo else "",
    )
    facts = tuple(map(_storable, verdict.facts))
    return Objection(
        write=earlier,
        call_id=write.call.id,
        turn=write.conversation.message_id,
        verdict=replace(verdict, facts=facts, sent="", samples=()),
    )


def as_it_ran(earlier: EarlierWrite, changes: CommandChanges | None) -> EarlierWrite:
    """With what its call really did, which only a snapshot knows of a command."""
    if changes is None or not changes.edits:
        return earlier
    diff = earlier.diff or _storable(_doubted_first(changes.diff, earlier.paths))
    undo_id = changes.key if changes.can_undo else ""
    return earlier.model_copy(update={"diff": diff, "undo_id": undo_id})


def _doubted_first(diff: str, paths: Sequence[str]) -> str:
    def is_beside(part: str) -> bool:
        return not part.partition("\n")[0].endswith(tuple(f"/{path}" for path in paths))

    return "".join(sorted(_FILE_START.split(diff), key=is_beside))


def verdict_for(objections: Sequence[Objection], own: Verdict) -> Verdict:
    """The hold of a write for earlier ones. Proceeding releases it, so its own doubt shows too."""
    gravest, *others = objections
    facts = [f"Also in doubt, and already done: {each.write.description}." for each in others]
    facts += gravest.verdict.facts
    rationale = gravest.verdict.rationale
    if own.outcome == "hold":
        rationale += f" The write that waits is in doubt too: {own.rationale}"
        facts += own.facts
    return replace(
        own,
        outcome="hold",
        reason=EARLIER_WRITE,
        score=None,
        stddev=None,
        samples=(),
        concern=gravest.verdict.concern,
        rationale=rationale,
        readings=gravest.verdict.readings,
        facts=tuple(facts),
        spared=None,
        flagged=False,
        breaks_limit=gravest.verdict.breaks_limit,
    )


def _diff(write: ProposedWrite) -> str:
    """From the call alone, since the files have changed by now."""
    lines: list[str] = []
    for change in write.call.replacements:
        old, new = (_storable(text or "").splitlines() for text in (change.old, change.new))
        lines += list(difflib.unified_diff(old, new, lineterm=""))[2:]
    return "\n".join(lines)


def _storable(text: str) -> str:
    masked = mask_secrets(printable(head_and_tail(text, 10 * _DIFF_CHARS)))
    return head_and_tail(masked, _DIFF_CHARS)
