"""The guards that are in force, and each one's level."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

from compass.base.errors import CompassError
from compass.base.state import cached_property
from compass.config.schema import Strictness
from compass.context import Context
from compass.guards.definition.schema import Check, EventName, GuardDefinition, Requirement
from compass.guards.paths import escapes, expand, read_text

LEVELS: tuple[Strictness, ...] = get_args(Strictness)


@dataclass(frozen=True, slots=True)
class Guard:
    id: str
    definition: GuardDefinition
    source: str  # the file or preset that defines it
    sources: Mapping[str, str]  # of each key
    level: Strictness | None  # from the settings
    floor: Strictness = "warn"  # as high as an untrusted project has raised it
    trusted: bool = True
    in_project: bool = False  # whether the project's settings decide its level


@dataclass(frozen=True)
class Rulebook:
    guards: Mapping[str, Guard] = field(default_factory=dict)
    problems: tuple[str, ...] = ()  # each names file, key and cause
    withheld: tuple[str, ...] = ()  # what waits for `compass trust`
    sample: int | None = None  # every how many calls one is logged; None logs only edits

    def on(self, event: EventName) -> tuple[Guard, ...]:
        return self._by_event.get(event, ())

    def checks_of(self, guard: Guard) -> list[Check]:
        """Its checks, with those that it borrows from another guard in their place."""
        checks: list[Check] = []
        for check in guard.definition.checks:
            if not check.guard:
                checks.append(check)
            elif lender := self.guards.get(check.guard):
                checks += [lent for lent in lender.definition.checks if not lent.guard]
        return checks

    @cached_property
    def requirements(self) -> tuple[tuple[Guard, Requirement], ...]:
        return tuple(
            (guard, each) for guard in self.guards.values() for each in guard.definition.any
        )

    @cached_property
    def in_order(self) -> list[Guard]:
        # A project's guards come last, so they can't use up the time of the user's own.
        # A check comes before the guard that demands that its report be read.
        guards = self.guards.values()
        return sorted(guards, key=lambda guard: (not guard.trusted, not guard.definition.report_to))

    @cached_property
    def _by_event(self) -> dict[EventName, tuple[Guard, ...]]:
        events = {event for guard in self.in_order for event in guard.definition.events}
        return {
            name: tuple(g for g in self.in_order if name in g.definition.events) for name in events
        }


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
