"""Whether a new call is, by any tool, a write that was held before."""

from compass.base.secrets import mask_secrets
from compass.effects.paths import covers
from compass.model.call import ToolCall
from compass.model.effect import Effect, Target
from compass.model.hold import Item
from compass.model.workspace import is_within

_REMOVING = ("delete", "discard", "move")


def touches(effect: Effect, item: Item) -> bool:
    return any(_overlap(new, held) for new in effect.targets for held in item.effect.targets)


def repeats(call: ToolCall, input_digest: str, effect: Effect, item: Item) -> bool:
    """Whether a grant for the item covers the call: the same effect on the same targets."""
    if effect.kind != item.effect.kind or _outline(effect) != _outline(item.effect):
        return False
    # Where targets don't say what the call does, the user approved only what they saw.
    if item.verdict.reason == "self_protection" or any(
        target.action == "opaque" for target in effect.targets
    ):
        if not call.command:
            return input_digest == item.input_digest
        return mask_secrets(call.command).strip() == item.call.command.strip()
    return True


def _outline(effect: Effect) -> set[tuple[str, str]]:
    return {
        (target.name, "write" if target.action == "edit" else target.action)
        for target in effect.targets
    }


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
