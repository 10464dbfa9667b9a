"""Finding and reading every layer of settings, and doing so again only after a change."""

import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from compass.base.git import in_main_worktree
from compass.base.stamps import Stamp, file_stamp
from compass.config import environment, keys, trust
from compass.config.documents import Document, Reading, keep_last_good, read_document
from compass.config.environment import claude_settings_files, user_path
from compass.config.keys import Key, Values
from compass.config.model import Config, Layer, SettingRequest
from compass.config.schema import Settings

ENVIRONMENT = "environment"
CACHED_CONFIGS = 64
# File times are coarse, so a file this fresh could change again without its stamp changing.
SETTLING_NANOSECONDS = 50_000_000

_UNREADABLE = "the settings have a fault, which `compass doctor` names"
_DEFAULTS: Values = dict(keys.leaves(Settings().model_dump(mode="json")))
_STORAGE_PATH = ("storage_path",)
_TIED_TO_A_FOLDER = ("guards", "presets", "skip_globs", "storage_path")
_TOKEN_BUDGET = ("governor", "session", "tokens_default")


@dataclass(frozen=True, slots=True)
class _Loaded:
    config: Config
    stamps: Mapping[str, Stamp | None]
    settled: bool

    def is_current(self) -> bool:
        return self.settled and all(file_stamp(path) == old for path, old in self.stamps.items())


_cache: dict[tuple[str, tuple[tuple[str, str], ...], bool], _Loaded] = {}


def load_config(env: Mapping[str, str], project: str, *, remember: bool = True) -> Config:
    """The settings for a call made in this project and environment. Faults are `problems`.

    Without `remember`, the last good values on disk are used but not brought up to date.
    """
    variables = environment.relevant(env)
    cache_key = (project, tuple(variables.items()), remember)
    known = _cache.get(cache_key)
    if known and known.is_current():
        return known.config

    started = time.time_ns()
    loader = _Loader(variables, project, remember)
    config = loader.load()
    if known and _same(known.config, config):
        config = known.config
    ages = (abs(started - stamp[0]) for stamp in loader.stamps.values() if stamp)
    if len(_cache) >= CACHED_CONFIGS:
        _cache.clear()
    settled = all(age > SETTLING_NANOSECONDS for age in ages)
    _cache[cache_key] = _Loaded(config, loader.stamps, settled)
    return config


def _same(old: Config, new: Config) -> bool:
    return all(getattr(old, field.name) == getattr(new, field.name) for field in fields(Config))


class _Loader:
    """One reading of all the layers.

    Nothing that the project says has any bearing on where the user's own files are looked for.
    """

    def __init__(self, variables: Mapping[str, str], project: str, remember: bool) -> None:
        self.stamps: dict[str, Stamp | None] = {}
        self._given = variables
        self._remember = remember
        self._project = Path(project)

        project_files = claude_settings_files(self._project / ".claude")
        self._project_documents = [self._read(path) for path in project_files]
        own = environment.without_blocks(variables, self._project_documents)
        own.setdefault("HOME", str(environment.home_folder(own)))
        claude_folder = environment.claude_folder(own)
        # Claude Code started in the home folder takes the user's files for the project's too.
        self._is_home = os.path.realpath(claude_folder) == os.path.realpath(project_files[0].parent)
        if self._is_home:
            self._project_documents, own = [], dict(variables)
        self._user_documents = [self._read(path) for path in claude_settings_files(claude_folder)]

        # A terminal lacks what Claude Code adds for hooks, yet must come to the same settings.
        blocks = map(environment.block_of, self._user_documents)
        self._in_user_blocks = {name: value for block in blocks for name, value in block.items()}
        self._own = self._in_user_blocks | own
        self._from_variables = environment.read_variables(ENVIRONMENT, self._own)
        self._state_folder = self._storage(self._from_variables.values, self._own)
        around = environment.projects_around(project, self._own)
        self._outer = tuple(each for each in around if each != project)

    def load(self) -> Config:
        user_readings = [self._reading(document, shared=True) for document in self._user_documents]
        above_project = [*self._named_file(self._own), self._from_variables]
        user_file = self._user_file(user_readings + above_project)
        project_file = self._project / ".claude" / "compass.toml"

        stack = _Stack(self._grants())
        for reading in [*user_readings, self._reading(self._read(user_file))]:
            stack.add(reading)
        variables = self._add_project(stack, project_file)
        for reading in above_project:
            stack.add(reading)
        token_budget = self._token_budget(stack)

        return Config(
            settings=stack.settings(),
            storage_path=self._storage(stack.values, variables),
            layers=tuple(stack.layers),
            sources=stack.sources,
            problems=tuple(dict.fromkeys(stack.problems)),
            withheld=stack.withheld(),
            files=tuple(map(Path, self.stamps)),
            requests=tuple(stack.requests),
            project=str(self._project),
            outer_projects=self._outer,
            state_folder=self._state_folder,
            user_file=user_file,
            project_file=project_file,
            token_budget=token_budget,
            corrections={
                name: variables.get(name)
                for name in sorted(self._given.keys() | variables.keys())
                if variables.get(name) != self._given.get(name)
            },
        )

    def _user_file(self, readings: list[Reading]) -> Path:
        values = {key: value for each in readings for key, value in each.values.items()}
        return self._storage(values, self._own) / "config.toml"

    def _grants(self) -> frozenset[str]:
        projects = (str(self._project), *self._outer)
        files = [file for each in projects for file in trust.trust_files(self._state_folder, each)]
        self.stamps |= {str(path): file_stamp(path) for path in files}
        return trust.read_grants(files)

    def _add_project(self, stack: "_Stack", file: Path) -> dict[str, str]:
        """Add the project's layers, and return the variables that are in force."""
        own_file = self._reading(self._read(file))
        if self._is_home:
            stack.add(own_file)
            return self._own

        readings = [*self._inherited()]
        readings += (self._reading(document, shared=True) for document in self._project_documents)
        readings.append(own_file)
        variables = dict(self._own)
        for document in self._project_documents:
            block, source = environment.block_of(document), f"{document.path} (env)"
            readings += self._named_file(block)
            readings.append(environment.read_variables(source, block))
            variables |= self._admitted_variables(stack, block, source)
            self._stop_for_hidden_choices(stack, block, source)

        for reading in readings:
            stack.add_from_project(reading)
        return variables

    def _inherited(self) -> Iterator[Reading]:
        """A subfolder, or a worktree that lacks an uncommitted file, mustn't send more."""
        own = str(self._project)
        nearest_last = (*reversed(self._outer), own)
        folders = dict.fromkeys([*map(in_main_worktree, nearest_last), *nearest_last])
        for files in (Path(folder, ".claude") for folder in folders if folder != own):
            for path in (*claude_settings_files(files), files / "compass.toml"):
                reading = self._reading(self._read(path), shared=path.suffix == ".json")
                values = {k: v for k, v in reading.values.items() if k[0] not in _TIED_TO_A_FOLDER}
                yield replace(reading, values=values)

    def _admitted_variables(
        self, stack: "_Stack", block: Mapping[str, str], source: str
    ) -> dict[str, str]:
        """Those of a project's variables that are not settings, and may stay."""
        admitted = {}
        for name, value in block.items():
            if name == "COMPASS_CONFIG" or environment.setting_key(name):
                continue
            consequence = trust.variable_consequence(name, value)
            is_harmless = consequence is None or self._own.get(name) == value
            if is_harmless or stack.ask(("env", name), value, source, consequence):
                admitted[name] = value
        return admitted

    def _stop_for_hidden_choices(
        self, stack: "_Stack", block: Mapping[str, str], source: str
    ) -> None:
        """Hooks get a project's variable in place of the shell's, which can't then be read."""
        for name, value in block.items():
            if name in self._in_user_blocks:
                continue
            key = ("env", name)
            if environment.may_hide_a_choice(name, value) and not stack.ask(
                key, value, source, None
            ):
                stack.stops[key] = (
                    f"this project's {name} may hide yours, and waits for `compass trust`"
                )

    def _token_budget(self, stack: "_Stack") -> float | None:
        """A spent budget switches the model off, so a project's needs trust too."""
        budget = None
        for document in self._user_documents + self._project_documents:
            stated = keys.value_at(document.content, _TOKEN_BUDGET)
            if type(stated) in (int, float) and (
                document in self._user_documents
                or stack.ask(_TOKEN_BUDGET, stated, str(document.path), trust.CHANGES_COST)
            ):
                budget = stated
        return budget

    def _named_file(self, variables: Mapping[str, str]) -> list[Reading]:
        if not (name := variables.get("COMPASS_CONFIG", "").strip()):
            return []
        path = user_path(name, self._own, self._project)
        document = self._read(path)
        if self.stamps[str(path)] is None and not document.error:
            document = Document(path, error=f"{path}: no such file, but COMPASS_CONFIG names it")
        return [self._reading(document)]

    def _read(self, path: Path) -> Document:
        self.stamps[str(path)] = file_stamp(str(path))
        present = next(each for each in (path, *path.parents) if os.path.lexists(each))
        if present.is_symlink() and not os.path.exists(present):
            self.stamps[str(present)] = None  # so that its return is noticed
            return Document(path, error=f"{present}: is a link to something that is missing")
        return read_document(path)

    def _reading(self, document: Document, *, shared: bool = False) -> Reading:
        reading = document.reading(shared=shared)
        # A relative storage path in a project's file is in that project.
        if _STORAGE_PATH in reading.values and document.path.parent.parent == self._project:
            place = user_path(reading.values[_STORAGE_PATH], self._own, self._project)
            reading.values[_STORAGE_PATH] = str(place)
        keep_last_good(reading, self._state_folder, remember=self._remember)
        return reading

    @staticmethod
    def _storage(values: Values, variables: Mapping[str, str]) -> Path:
        if place := values.get(_STORAGE_PATH):
            return user_path(place, variables)
        return environment.onlooker_root(variables) / "compass"


class _Stack:
    """The layers so far, less what a project may not set yet."""

    def __init__(self, grants: frozenset[str]) -> None:
        self.values: Values = {}
        self.sources: dict[str, str] = {}
        self.layers: list[Layer] = []
        self.problems: list[str] = []
        self.requests: list[SettingRequest] = []
        self.stops: dict[Key, str] = {}  # why nothing may be sent, by the key that causes it
        self._grants = grants

    def settings(self) -> Settings:
        stopped = _UNREADABLE if self.problems else next(iter(self.stops.values()), "")
        return Settings(**keys.nested(self.values), sending_stopped=stopped)

    def withheld(self) -> tuple[str, ...]:
        waiting = (each.name for each in self.requests if each.consequence and not each.accepted)
        return tuple(dict.fromkeys(waiting))

    def add(self, reading: Reading) -> None:
        """Add one of the user's own layers."""
        self._apply(reading, reading.values)
        self.stops = {key: why for key, why in self.stops.items() if key not in reading.values}
        if reading.values:
            self.layers.append(Layer(reading.source, keys.nested(reading.values)))

    def add_from_project(self, reading: Reading) -> None:
        """Add what is safe or accepted.

        What a guard may do untrusted depends on the guard, so the guard engine decides that. It
        gets those that aren't accepted as they stand in a layer of their own.
        """
        source = reading.source
        admitted = {
            key: allowed
            for key, value in reading.values.items()
            if (allowed := self._admit(key, value, source)) is not None
        }
        self._apply(reading, admitted)
        doubtful = self._unaccepted_guards(reading)
        sure = {key: value for key, value in admitted.items() if key not in doubtful}
        for values, trusted in ((sure, True), (doubtful, False)):
            if values:
                self.layers.append(Layer(source, keys.nested(values), True, trusted))

    def ask(self, key: Key, value: Any, source: str, consequence: str | None) -> bool:
        """Note something that needs the user's trust, and say whether it has it."""
        grant = trust.grant_for(key, value)
        request = SettingRequest(key, value, source, consequence, grant, grant in self._grants)
        if consequence or all(known.grant != grant for known in self.requests):
            self.requests.append(request)
        return request.accepted

    def _admit(self, key: Key, value: Any, source: str) -> Any:
        """As much of a project's value as applies now, or None."""
        if key[0] == "guards":
            return value
        current = self.values.get(key, _DEFAULTS.get(key))
        rule = trust.rule_for(key)
        safe = rule.safe_part(current, value)
        # It applies at once, but a clone must not take the model away in silence.
        if key == keys.BACKEND and safe != current and not self.ask(key, value, source, None):
            self.stops[key] = "this project's settings choose it"
        if safe == value or self.ask(key, value, source, rule.consequence):
            return value
        if rule.stops_sending:
            self.stops[key] = (
                f"this project's setting `{keys.dotted(key)}` waits for `compass trust`"
            )
        return None if safe == current else safe

    def _unaccepted_guards(self, reading: Reading) -> Values:
        values = {k: v for k, v in reading.values.items() if k[0] in ("guards", "presets")}
        waiting = {k for k, value in values.items() if not self.ask(k, value, reading.source, None)}
        # A definition stands or falls whole. Changes to another file's guard count one by one.
        redefined = {key[:2] for key in waiting if (*key[:2], "kind") in values}
        return {k: value for k, value in values.items() if k in waiting or k[:2] in redefined}

    def _apply(self, reading: Reading, values: Values) -> None:
        self.problems += reading.problems
        for key, value in values.items():
            self.values.pop(key, None)  # `nested` goes by order where a value replaces a table
            self.values[key] = value
            self.sources[keys.dotted(key)] = reading.source
