"""What in a guard's keys reaches beyond advice and refusals, and so needs the user's trust."""

from collections.abc import Collection, Iterator

from compass.guards.definition.schema import GuardDefinition
from compass.guards.paths import Globs, names_outside


def powers(rule: GuardDefinition, keys: Collection[str]) -> list[str]:
    return list(dict.fromkeys(power for key, power in _powers(rule) if key in keys))


def _powers(rule: GuardDefinition) -> Iterator[tuple[str, str]]:
    """Pairs of a top-level key and something that it does."""
    for key, conditions in (("when", rule.when), ("unless", rule.unless)):
        for condition in conditions:
            yield from _outside(key, condition.exists, condition.changed)
            if condition.queue:
                yield key, f"empties the file {condition.queue}"
    for evidence in rule.any:
        yield from _outside("any", evidence.file, *evidence.listed)
        yield from (("any", f"runs `{output.run}`") for output in evidence.outputs)
    for check in rule.checks:
        yield from (("checks", f"runs `{text}`") for text in (check.run, check.heal) if text)
        yield from _outside("checks", check.files, check.root, *check.entries)
        if check.guard:
            yield "checks", f"runs the checks of {check.guard}"
    if rule.level_file:
        yield from _outside("level_file", rule.level_file)
    if rule.level_env:
        yield "level_env", f"reads the variable {rule.level_env}"
    if rule.policy:
        yield "policy", "has the agent fetch a policy, which is kept for all projects"


def _outside(key: str, *places: Globs | str | None) -> Iterator[tuple[str, str]]:
    for place in filter(None, places):
        for source in place.sources if isinstance(place, Globs) else (place,):
            if names_outside(source):
                yield key, f"uses {source}, outside the project"
