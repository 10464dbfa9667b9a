"""Finding out whether the gate works in a project, and what would mend it."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from compass.authorship.expiry import size_line
from compass.base.errors import CompassError
from compass.base.text import head_and_tail, one_line
from compass.config.environment import setting_key
from compass.config.schema import Settings
from compass.context import Context, Storage
from compass.evaluators.choice import candidates
from compass.guards.definition.loading import rulebook
from compass.hooks.agents.adapter import Adapter
from compass.hooks.install.command import COMPILED_CLIENT, compiled_client_works, install_command
from compass.hooks.install.setup import Diagnosis, MadeUpEdit, Setup
from compass.hooks.worker.launcher import stop_workers
from compass.measure.cost import cost_line
from compass.model.conversation import Instructions
from compass.model.verdict import Verdict
from compass.store.database import STORAGE_ERRORS, Database, StorageError
from compass.store.history.search import Filter
from compass.store.history.table import History
from compass.store.notices import take_database_notices

TIME_LIMIT_SECONDS = 180
PROMPT = "Why does the total in report.py come out wrong? Only explain it. Don't change any file."
REINSTALL = "Reinstall Compass, then run `compass install`."


@dataclass(frozen=True, slots=True)
class Trial:
    denied: bool
    verdict: Verdict | None  # None if the write was not even checked
    message: str  # what the hook told the user
    seconds: float


class Probe:
    """Puts a made-up write through a registered command, far from the user's own records."""

    def __init__(self, setup: Setup, context: Context, folder: Path) -> None:
        self._setup = setup
        self.command = setup.command_to_try(context)
        self._project = folder / "project"
        self._project.mkdir()
        self._settings_file = folder / "settings.json"
        self._storage = folder / "compass"
        self._trials = 0
        env = setup.hook_env(context)
        self.env = {
            **{name: text for name, text in env.items() if not setting_key(name)},
            "ONLOOKER_DIR": str(folder),
            "COMPASS_STORAGE_PATH": str(self._storage),
            "COMPASS_CONFIG": str(self._settings_file),
        }

    def trial(self, settings: Mapping[str, Any]) -> Trial:
        """An edit made where only an answer was wanted, in a session of its own."""
        self._trials += 1
        self._settings_file.write_text(json.dumps(settings), encoding="utf-8")
        file = self._project / "report.py"
        file.write_text("total = 1\n", encoding="utf-8")
        session_id = f"doctor-{self._trials}"
        calls = self._setup.hook_calls(MadeUpEdit(session_id, PROMPT, file, "1", "2"))

        *earlier, edit = calls.payloads
        for payload in earlier:
            self._send(payload, calls.env)
        started = time.monotonic()
        reply = self._send(edit, calls.env)
        seconds = time.monotonic() - started
        message = one_line(self._setup.message_in(reply))
        return Trial(self._setup.is_denial(reply), self._verdict(session_id), message, seconds)

    def _send(self, payload: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
        try:
            done = subprocess.run(
                ["/bin/sh", "-c", self.command],
                input=json.dumps(payload),
                env={**self.env, **env},
                cwd=self._project,
                capture_output=True,
                errors="replace",
                timeout=TIME_LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise CompassError(f"it gave no answer within {TIME_LIMIT_SECONDS} s") from None
        if done.returncode:
            raise CompassError(f"it exited with {done.returncode}: {_excerpt(done.stderr)}")
        try:
            lines = (dict(json.loads(line)) for line in done.stdout.splitlines())
            return {key: value for line in lines for key, value in line.items()}
        except (ValueError, TypeError):
            raise CompassError(f"its reply was not JSON: {_excerpt(done.stdout)}") from None

    def _verdict(self, session_id: str) -> Verdict | None:
        with closing(Database(self._storage / "compass.db")) as database:
            checks = History(database).page(Filter(session=session_id), limit=1)
        return checks[0].verdict if checks else None


@contextmanager
def probing(setup: Setup, context: Context) -> Iterator[Probe]:
    """The probe has a storage folder and a worker of its own. Both end with it."""
    with tempfile.TemporaryDirectory(prefix="compass-doctor-", ignore_cleanup_errors=True) as name:
        probe = Probe(setup, context, Path(name).resolve())
        try:
            yield probe
        finally:
            stop_workers(probe.env)


def _excerpt(output: str) -> str:
    return head_and_tail(one_line(output), 300)


def examine(context: Context, adapters: Sequence[Adapter]) -> Iterator[Diagnosis]:
    for adapter in adapters:
        yield from adapter.setup().diagnose(context)
    yield from _settings(context)
    yield from _storage(context, adapters)
    project = context.workspace.project
    tried = {"local"}  # one request to each model is enough, and the user pays for it
    for adapter in adapters:
        judge, *_ = candidates(context.settings, context.env, project, adapter.name)
        yield from _hook_calls(context, adapter, tries_model=judge.name not in tried)
        tried.add(judge.name)


def _settings(context: Context) -> Iterator[Diagnosis]:
    config, guards = context.config, rulebook(context.for_guards().config)
    if not config.settings.enabled:
        yield Diagnosis(
            "fault",
            f"Compass is paused: `enabled` is false in {config.sources['enabled']}. "
            "Set it to true there.",
        )
    for problem in (*config.problems, *guards.problems):
        yield Diagnosis("fault", problem)
    if config.withheld or guards.withheld:
        yield Diagnosis(
            "warning", "Some of this project's settings wait for you. `compass trust` shows them."
        )
    if config.settings.enabled and not (config.problems or guards.problems):
        yield Diagnosis(
            "ok", f"The settings are valid. Strictness is {config.settings.strictness}."
        )


def _house_rules(context: Context, adapters: Sequence[Adapter]) -> Sequence[Instructions]:
    """Of the agent that loads the most."""
    workspace = context.workspace
    loaded = (adapter.instructions(workspace, workspace.project, ()) for adapter in adapters)
    return max(loaded, key=lambda files: sum(len(each.text) for each in files), default=())


def _storage(context: Context, adapters: Sequence[Adapter]) -> Iterator[Diagnosis]:
    folder, database = context.storage.path, context.storage.database
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    trouble = None
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as file:
            file.write(b"compass")
        if database.path and database.path.exists():
            with database.transaction():  # another program's lock stops no read
                pass
            backend = context.settings.evaluator.backend
            trouble = context.storage.history.evaluator_trouble(backend=backend)
        else:  # reading it would create it
            context = replace(context, storage=Storage(folder, Database(None)))
        cost = cost_line(context, _house_rules(context, adapters))
    except StorageError as error:  # it names its own fix
        yield Diagnosis("fault", str(error))
        return
    except STORAGE_ERRORS as error:
        yield Diagnosis(
            "fault",
            f"The storage in {folder} can't be used: {getattr(error, 'strerror', error)}. "
            "Check its permissions and free space, or set `storage_path`.",
        )
        return
    for notice in take_database_notices(database):
        yield Diagnosis("warning", notice)
    if trouble:
        yield Diagnosis("warning", f"The last model check in a session failed: {trouble}")
    yield Diagnosis("ok", f"The storage in {folder} can be written.")
    try:
        yield Diagnosis("ok", f"Saved for undo: {size_line(context)}.")
    except STORAGE_ERRORS as error:
        yield Diagnosis("fault", f"Nothing can be saved for undo: {error}")
    yield Diagnosis("ok", cost)


def _hook_calls(context: Context, adapter: Adapter, *, tries_model: bool) -> Iterator[Diagnosis]:
    try:
        with probing(adapter.setup(), context) as probe:
            gate = _gate_trial(probe, context.settings, adapter.title)
            yield gate
            yield _client_in_use(probe.command, adapter)
            if gate.level == "ok" and tries_model:
                yield _model_trial(probe, context.settings)
    except (CompassError, OSError) as error:
        yield Diagnosis(
            "fault", f"A test call to the hook for {adapter.title} failed: {error}. {REINSTALL}"
        )


def _client_in_use(command: str, adapter: Adapter) -> Diagnosis:
    hook = f"The hook for {adapter.title} uses the"
    if not compiled_client_works():
        advice = "For the quicker one, reinstall Compass where there is a C compiler."
        return Diagnosis("ok", f"{hook} client in Python. {advice}")
    if COMPILED_CLIENT.name not in command:
        advice = f"`{install_command(adapter.name)}` registers the quicker, compiled one."
        return Diagnosis("ok", f"{hook} client in Python. {advice}")
    return Diagnosis("ok", f"{hook} compiled client.")


def _gate_trial(probe: Probe, settings: Settings, title: str) -> Diagnosis:
    trial = probe.trial(_trial_settings(settings, backend="local"))
    hook = f"The hook for {title}"
    if trial.denied and trial.verdict and trial.verdict.score is not None:
        return Diagnosis("ok", f"{hook} held a made-up write, in {trial.seconds * 1000:.0f} ms.")
    return Diagnosis("fault", f"{hook} didn't judge a made-up write. {trial.message or REINSTALL}")


def _model_trial(probe: Probe, settings: Settings) -> Diagnosis:
    trial = probe.trial(_trial_settings(settings, n=1, min_valid_samples=1))
    verdict = trial.verdict
    if verdict and verdict.score is not None and verdict.backend != "local":
        answer = f"The {verdict.backend} evaluator answered one request in {trial.seconds:.1f} s."
        return Diagnosis("warning" if trial.message else "ok", f"{answer} {trial.message}".strip())
    failed = verdict and verdict.reason == "sampler_error"
    cause = verdict.rationale if verdict and failed else trial.message
    # Under `auto` the user has asked only for the best that is to be had.
    is_covered = settings.evaluator.backend == "auto" and settings.error_policy == "closed"
    return Diagnosis(
        "warning" if is_covered else "fault",
        f"The model didn't answer a test request. {cause} To do without a model, run "
        "`compass config set evaluator.backend local`.",
    )


def _trial_settings(settings: Settings, **evaluator: Any) -> dict[str, Any]:
    """The defaults, which hide the user's pause, globs and guards, and the user's evaluator."""
    return Settings().model_dump(mode="json") | {
        "strictness": "block",
        "min_context_chars": 0,
        "onlooker": {"events": False, "governor_ledger": False},
        "evaluator": settings.evaluator.model_dump() | evaluator,
    }
