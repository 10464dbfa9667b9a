"""The guards that are in force."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from compass.config.schema import Strictness
from compass.guards.definition.schema import Check, EventName, GuardDefinition, Requirement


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

    @property
    def rule(self) -> GuardDefinition:
        return self.definition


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
