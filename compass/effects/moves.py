"""Files that a command moves and then deletes. The disk still has them under their old names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from compass.effects.paths import covers
from compass.model.effect import Target
from compass.model.workspace import is_within
from compass.shell.changes import Change

_MOVES_FOLLOWED = 200  # keeps a long line from going quadratic


def deleted_after_moving(changes: Sequence[Change]) -> list[Target]:
    """`mv notes old && rm -r old` deletes `notes`."""
    origins: dict[str, Target] = {}  # by where they are now
    deleted: list[Target] = []
    source = None
    for change in changes:
        target = change.target
        if target.action == "write" and source and change.copied_from:
            if len(origins) < _MOVES_FOLLOWED:
                origins[target.name] = origins.pop(source.name, source)
        elif target.action == "delete" and not target.only:
            deleted += _reached(target, origins)
        if target.action == "write":
            # What is put back, or rewritten from its renamed self, is an overwrite at most.
            origins = {now: was for now, was in origins.items() if was.name != target.name}
        source = target if target.action == "move" else None
    return deleted


def _reached(removal: Target, origins: dict[str, Target]) -> Iterator[Target]:
    for now, origin in origins.items():
        if covers(removal.name, now):
            yield replace(origin, action="delete", exact=origin.exact and removal.exact)
        elif is_within(removal.name, now):
            yield replace(removal, name=origin.name + removal.name.removeprefix(now))
