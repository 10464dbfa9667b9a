"""Stacking presets and settings into guards.

A project that the user hasn't trusted may add guards and presets, and raise a level. Its table
for a guard is left out whole if it changes one of the user's guards, or has a power (see `powers`).
"""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from compass.config.model import Config, Layer
from compass.config.schema import Strictness
from compass.guards.definition.rulebook import Guard, Rulebook, named_level, strictest
from compass.guards.definition.schema import GuardDefinition, Table
from compass.guards.paths import FileGlobs, names_outside

_GUARD_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_MERGED_TABLES = ("fields", "escalate", "policy", "text")

_CAUSES = {
    "missing": "is missing",
    "model_type": "must be a table",
    "dict_type": "must be a table",
    "tuple_type": "must be a list",
    "string_type": "must be text",
}


@cache
def presets() -> dict[str, dict[str, Any]]:
    files = sorted((Path(__file__).parents[1] / "presets").glob("*.toml"))
    return {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}


@lru_cache(maxsize=64)
def rulebook(config: Config) -> Rulebook:
    return _Loader(config).load()


@dataclass(frozen=True)
class _Draft:
    table: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)

    def under(self, table: Mapping[str, Any], source: str) -> "_Draft":
        if "kind" in table and self.table.get("kind", table["kind"]) != table["kind"]:
            return _Draft().under(table, source)
        merged = self.table | dict(table)
        for key in _MERGED_TABLES:
            if isinstance(self.table.get(key), dict) and isinstance(table.get(key), dict):
                merged[key] = self.table[key] | table[key]
        return _Draft(merged, self.sources | dict.fromkeys(table, source))


@dataclass
class _Stack:
    """One guard, as far as the layers have been read."""

    draft: _Draft
    is_users: bool
    level: Strictness | None = None
    floor: Strictness = "warn"
    trusted: bool = True
    in_project: bool = False


class _Loader:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._problems: list[str] = []
        self._withheld: list[str] = []
        self._presets = self._enabled_presets()

    def load(self) -> Rulebook:
        ids = [id for name in self._presets for id in presets()[name]["guards"]]
        ids += [id for layer in self._config.layers for id in layer.values.get("guards", {})]
        guards = {id: guard for id in dict.fromkeys(ids) if (guard := self._guard(id))}
        self._problems += [line for guard in guards.values() for line in _dangling(guard, guards)]
        return Rulebook(guards, tuple(self._problems), tuple(self._withheld), self._sample())

    def _enabled_presets(self) -> dict[str, bool]:
        """Each preset's name, and whether the user chose it or trusts the project that did."""
        chosen: dict[str, bool] = {}
        added: dict[str, bool] = {}
        for layer in self._config.layers:
            if "presets" not in layer.values:
                continue
            known = dict.fromkeys(self._presets_in(layer), layer.trusted)
            if layer.trusted:
                chosen = known
            else:
                added |= known
        return chosen | {name: False for name in added if name not in chosen}

    def _presets_in(self, layer: Layer) -> Iterator[str]:
        for name in (str(name).strip().lower() for name in layer.values["presets"]):
            if name in presets():
                yield name
            else:
                known = ", ".join(presets())
                self._problems.append(f"{layer.source}: presets: {name!r} is not one of {known}")

    def _sample(self) -> int | None:
        if "log.sample" in self._config.sources:
            return self._config.settings.log.sample
        logs = (presets()[name].get("log", {}) for name in self._presets)
        return min((log["sample"] for log in logs if "sample" in log), default=None)

    def _guard(self, guard_id: str) -> Guard | None:
        tables = list(self._tables(guard_id))
        stack = _Stack(*self._from_preset(guard_id))
        if not stack.is_users and any(layer.trusted and "kind" in table for layer, table in tables):
            stack = _Stack(_Draft(), is_users=True)
        for layer, table in tables:
            self._add(guard_id, layer, table, stack)
        definition = self._usable(guard_id, stack.draft, stack.is_users)
        if definition is None:
            return None
        sources = stack.draft.sources
        standing = stack.level, stack.floor, stack.trusted, stack.in_project
        return Guard(guard_id, definition, sources["kind"], sources, *standing)

    def _add(self, guard_id: str, layer: Layer, table: dict[str, Any], stack: _Stack) -> None:
        level = self._level(guard_id, layer, table.pop("level", None))
        if not layer.trusted and stack.is_users:
            stack.floor = strictest(stack.floor, level or "warn")
            self._withhold_changes(guard_id, layer, table, stack.draft, level)
            return
        draft = stack.draft.under(table, layer.source)
        if not layer.trusted and not self._is_harmless(guard_id, layer, table, draft):
            return
        stack.draft = draft
        stack.trusted &= layer.trusted
        if level:
            stack.level, draft.sources["level"] = level, layer.source
        if level or "kind" in table:
            stack.in_project = layer.from_project

    def _usable(self, guard_id: str, draft: _Draft, is_users: bool) -> GuardDefinition | None:
        if "kind" not in draft.table:
            if draft.sources:  # or else its tables were left out, and reported then
                self._report_kindless(guard_id, draft, list(draft.sources.values())[-1])
            return None
        is_off = draft.table.get("enabled") is False
        definition = None if is_off else self._validated(guard_id, draft)
        if definition is None or not definition.enabled:
            return None
        # The user's own commands would run the code of a project that only turned the preset on.
        if not is_users and (commands := self._users_commands(definition, draft)):
            self._withheld.append(f"{draft.sources['kind']}: guards.{guard_id}: {commands}")
            return None
        return definition

    def _tables(self, guard_id: str) -> Iterator[tuple[Layer, dict[str, Any]]]:
        for layer in self._config.layers:
            table = layer.values.get("guards", {}).get(guard_id)
            place = f"{layer.source}: guards.{guard_id}"
            if table is None:
                continue
            if not _GUARD_ID.fullmatch(guard_id):
                self._problems.append(f"{place}: an id is up to 64 letters, digits, - and _")
            elif not isinstance(table, Mapping):
                self._problems.append(f"{place}: must be a table")
            else:
                yield layer, _tidied(table)

    def _from_preset(self, guard_id: str) -> tuple[_Draft, bool]:
        for name, chosen in self._presets.items():
            if table := presets()[name]["guards"].get(guard_id):
                return _Draft().under(table, f"preset {name}"), chosen
        return _Draft(), False

    def _report_kindless(self, guard_id: str, draft: _Draft, source: str) -> None:
        """Unless it adjusts a preset that is off, or turns off another project's guard."""
        if guard_id in _preset_ids():
            return
        close = difflib.get_close_matches(guard_id, _preset_ids(), 1, cutoff=0.7)
        if close or draft.table.get("enabled") is not False:
            hint = f"; did you mean guards.{close[0]}?" if close else ""
            self._problems.append(f"{source}: guards.{guard_id}.kind: is missing{hint}")

    def _level(self, guard_id: str, layer: Layer, value: object) -> Strictness | None:
        if value is None:
            return None
        if named_level(value) is None:
            self._problems.append(
                f"{layer.source}: guards.{guard_id}.level: {value!r} is not warn, ask or block, "
                "so it counts as warn (enabled = false turns a guard off)"
            )
        return named_level(value) or "warn"

    def _withhold_changes(
        self,
        guard_id: str,
        layer: Layer,
        table: Mapping[str, Any],
        draft: _Draft,
        level: Strictness | None,
    ) -> None:
        changed = [key for key, value in table.items() if draft.table.get(key) != value]
        if level == "warn":
            changed.append("level")
        if changed:
            self._withheld.append(
                f"{layer.source}: guards.{guard_id}: changes {', '.join(changed)} of your guard"
            )

    def _is_harmless(
        self, guard_id: str, layer: Layer, table: Mapping[str, Any], draft: _Draft
    ) -> bool:
        if "kind" not in draft.table:
            self._report_kindless(guard_id, draft, layer.source)
            return False
        definition = self._validated(guard_id, draft)
        if definition is None:
            return False
        if found := powers(definition, table):
            self._withheld.append(f"{layer.source}: guards.{guard_id}: {'; '.join(found)}")
        return not found

    def _users_commands(self, definition: GuardDefinition, draft: _Draft) -> str:
        own_files = {layer.source for layer in self._config.layers if not layer.from_project}
        keys = [key for key in ("checks", "any") if draft.sources.get(key) in own_files]
        return "; ".join(power for power in powers(definition, keys) if power.startswith("runs"))

    def _validated(self, guard_id: str, draft: _Draft) -> GuardDefinition | None:
        try:
            return GuardDefinition.model_validate(draft.table)
        except ValidationError as error:
            files = [s for s in draft.sources.values() if not s.startswith("preset ")]
            for place, cause in _faults(error):
                source = draft.sources.get(str(place[0]), files[-1]) if place else files[-1]
                key = _dotted(guard_id, place, draft.table)
                self._problems.append(f"{source}: {key}: {cause}")
            return None


def _tidied(table: Mapping[str, Any]) -> dict[str, Any]:
    """With what stacking compares in lower case."""
    tidy = {key.lower(): value for key, value in table.items()}
    if isinstance(tidy.get("kind"), str):
        tidy["kind"] = tidy["kind"].strip().lower()
    return tidy


def _preset_ids() -> list[str]:
    return [guard_id for preset in presets().values() for guard_id in preset["guards"]]


def _dangling(guard: Guard, guards: Mapping[str, Guard]) -> Iterator[str]:
    """References that the user wrote to a guard that isn't there, or is of another kind."""
    definition = guard.definition
    references = [("report_to", definition.report_to, "require")]
    references += [("checks", check.guard, "check") for check in definition.checks]
    references += [("when", condition.met, "require") for condition in definition.when]
    references += [("unless", condition.met, "require") for condition in definition.unless]
    for key, other, kind in references:
        if not other or guard.sources[key].startswith("preset "):
            continue
        if other not in guards or guards[other].definition.kind != kind:
            yield f"{guard.sources[key]}: guards.{guard.id}.{key}: no {kind} guard {other} is on"


def powers(definition: GuardDefinition, keys: Collection[str]) -> list[str]:
    """What in these keys reaches beyond advice and refusals, and so needs the user's trust."""
    every = (*_powers_of_tables(definition), *_powers_of_keys(definition))
    return list(dict.fromkeys(power for key, power in every if key in keys))


def _powers_of_tables(definition: GuardDefinition) -> Iterator[tuple[str, str]]:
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


def _powers_of_keys(definition: GuardDefinition) -> Iterator[tuple[str, str]]:
    if definition.level_file:
        yield from _outside("level_file", definition.level_file)
    if definition.level_env:
        yield "level_env", f"reads the variable {definition.level_env}"
    if definition.policy:
        yield "policy", "has the agent fetch a policy, which is kept for all projects"


def _outside(key: str, *places: FileGlobs | str | None) -> Iterator[tuple[str, str]]:
    for place in filter(None, places):
        for source in place.sources if isinstance(place, FileGlobs) else (place,):
            if names_outside(source):
                yield key, f"uses {source}, outside the project"


def known_keys() -> set[str]:
    tables = Table.__subclasses__()
    return {field.alias or name for table in tables for name, field in table.model_fields.items()}


def _faults(error: ValidationError) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each fault's place in the guard, and its cause."""
    errors = error.errors()
    # Pydantic names the branches of a union in the place; they are not keys.
    places = [tuple(part for part in fault["loc"] if not _is_branch(part)) for fault in errors]
    # A table isn't blamed for a fault in one of its keys.
    explained = {place[:-1] for place in places if place and isinstance(place[-1], str)}
    for fault, place in zip(errors, places, strict=True):
        if place not in explained:
            explained.add(place)
            yield place, _cause(fault["type"], fault["msg"], place)


def _cause(kind: str, message: str, place: tuple[str | int, ...]) -> str:
    if kind != "extra_forbidden":
        message = message.removeprefix("Value error, ").replace("Input should", "must")
        return _CAUSES.get(kind, message)
    close = difflib.get_close_matches(str(place[-1]).lower(), known_keys(), 1)
    is_misspelt = close and close[0] != place[-1]
    return "unknown key" + (f"; did you mean {close[0]}?" if is_misspelt else " here")


def _is_branch(part: str | int) -> bool:
    return isinstance(part, str) and ("[" in part or part in ("constrained-int", "Output"))


def _dotted(guard_id: str, place: tuple[str | int, ...], table: object) -> str:
    """The key as the user typed it: one table where a list is allowed gets no index."""
    name = f"guards.{guard_id}"
    for part in place:
        if isinstance(part, str):
            name += f'."{part}"' if "." in part else f".{part}"
            table = table.get(part) if isinstance(table, dict) else None
        elif isinstance(table, list):
            name += f"[{part}]"
            table = table[part]
    return name
