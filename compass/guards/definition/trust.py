"""What in a guard's keys reaches beyond advice and refusals, and so needs the user's trust."""

from collections.abc import Collection, Iterator

from compass.guards.definition.schema import GuardDefinition
from compass.guards.paths import Globs, names_outside


def powers(definition: GuardDefinition, keys: Collection[str]) -> list[str]:
    return list(dict.fromkeys(power for key, power in _powers(definition) if key in keys))


def _powers(definition: GuardDefinition) -> Iterator[tuple[str, str]]:
    """Pairs of a top-level key and something that it does."""
    for key, conditions in (("when", definition.when), ("unless", definition.unless)):
        for condition in conditions:
            yield from _outside(key, condition.exists, condition.changed)
            if condition.queue:
                yield key, f"empties the file {condition.queue}"
    for requirement in definition.any:
        yield from _outside("any", requirement.file, *requirement.listed)
        yield from (("any", f"runs `{output.run}`") for output in requirement.outputs)
    for check in definition.checks:
        yield from (("checks", f"runs `{text}`") for text in (check.run, check.heal) if text)
        yield from _outside("checks", check.files, check.root, *check.entries)
        if check.guard:
            yield "checks", f"runs the checks of {check.guard}"
    if definition.level_file:
        yield from _outside("level_file", definition.level_file)
    if definition.level_env:
        yield "level_env", f"reads the variable {definition.level_env}"
    if definition.policy:
        yield "policy", "has the agent fetch a policy, which is kept for all projects"


def _outside(key: str, *places: Globs | str | None) -> Iterator[tuple[str, str]]:
    for place in filter(None, places):
        for source in place.sources if isinstance(place, Globs) else (place,):
            if names_outside(source):
                yield key, f"uses {source}, outside the project"
