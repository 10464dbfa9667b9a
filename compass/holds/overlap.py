"""Whether a new call is, by any tool, a write that was held before."""

from dataclasses import replace

from compass.base.secrets import mask_secrets
from compass.effects.paths import covers
from compass.model.effect import Effect, Target
from compass.model.hold import Hold
from compass.model.impact import Push
from compass.model.workspace import is_within
from compass.model.write import ProposedWrite

_REMOVING = ("delete", "discard", "move")


def touches(write: ProposedWrite, hold: Hold) -> bool:
    if write.impact.scratch and not hold.impact.scratch:
        return False  # the held call only used that file on its way
    return any(_overlap(new, held) for new in write.effect.targets for held in hold.effect.targets)


def is_graver(write: ProposedWrite, hold: Hold) -> bool:
    """Whether it does harm of which the hold says nothing."""
    if write.effect.kind == "destroy" and hold.effect.kind != "destroy":
        return True
    return not set(write.impact.consequences) <= set(hold.impact.consequences)


def does_the_same(effect: Effect, hold: Hold) -> bool:
    """The same effect on the same targets, however it is spelt."""
    if effect.kind != hold.effect.kind or _outline(effect) != _outline(hold.effect):
        return False
    held_pushes = _pushes(hold.effect)  # a hold of spool version 1 has none
    return not held_pushes or held_pushes == _pushes(effect)


def repeats(write: ProposedWrite, hold: Hold) -> bool:
    """Whether a grant for the hold covers the write."""
    call, effect = write.call, write.effect
    if not does_the_same(effect, hold):
        return False
    # Where targets don't say what the call does, the user approved only what they saw.
    if hold.verdict.reason == "self_protection" or any(
        target.action == "opaque" for target in effect.targets
    ):
        if not call.command:
            return call.digest() == hold.input_digest
        return mask_secrets(call.command).strip() == hold.call.command.strip()
    return True


def _outline(effect: Effect) -> set[tuple[str, str]]:
    return {
        (target.name, "write" if target.action == "edit" else target.action)
        for target in effect.targets
    }


def _pushes(effect: Effect) -> set[Push]:
    """A push's name has only its remote, and another branch is another write."""
    pushes = (target.push for target in effect.targets if target.push)
    return {replace(push, current_branch=None, folder="") for push in pushes}


def _overlap(new: Target, held: Target) -> bool:
    if not (new.is_path and held.is_path):
        shorter, longer = sorted((f"{new.name}:", f"{held.name}:"), key=len)
        return longer.startswith(shorter)
    if new.name == held.name or _covers(new, held.name):
        return True
    # A held folder is not reached by an ordinary edit inside it, but by removing it piecemeal.
    return held.action in _REMOVING and new.action in _REMOVING and _covers(held, new.name)


def _covers(target: Target, path: str) -> bool:
    if target.exact and target.action in ("write", "edit") and is_within(path, target.name):
        return False  # such as making the folder that holds it
    return covers(target.name, path)
