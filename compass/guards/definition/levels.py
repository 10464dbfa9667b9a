"""A guard's level, and where it comes from."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from compass.base.errors import CompassError
from compass.config.schema import Strictness
from compass.context import Context
from compass.guards.definition.rulebook import Guard
from compass.guards.paths import escapes, expand, read_text

LEVELS: tuple[Strictness, ...] = get_args(Strictness)


@dataclass(frozen=True, slots=True)
class Setting:
    level: Strictness
    source: str
    overrides_files: bool = False  # so saving another level would change nothing


def strictest(*levels: Strictness) -> Strictness:
    return max(levels, key=LEVELS.index)


def named_level(value: object) -> Strictness | None:
    name = str(value).strip().lower()
    return next((level for level in LEVELS if level == name), None)


def level_variable(guard_id: str) -> str:
    return f"COMPASS_LEVEL_{guard_id.upper().replace('-', '_')}"


def level_of(guard: Guard, context: Context) -> Setting:
    chosen = _chosen(guard, context)
    if strictest(chosen.level, guard.floor) != chosen.level:
        return Setting(guard.floor, "the project's settings")
    return chosen


def _chosen(guard: Guard, context: Context) -> Setting:
    definition = guard.definition
    for name in filter(None, (level_variable(guard.id), definition.level_env)):
        if value := context.env.get(name, "").strip():
            return Setting(named_level(value) or "warn", name, overrides_files=True)
    if guard.level:
        return Setting(guard.level, guard.sources["level"])
    if definition.level_file:
        path = expand(definition.level_file, context.workspace)
        if os.path.isfile(path) and not escapes(definition.level_file, path, context.workspace):
            with suppress(CompassError, OSError):
                return Setting(named_level(read_text(path)) or "warn", path)
    return (
        Setting(definition.level, guard.source)
        if definition.level
        else Setting("warn", "the default")
    )
