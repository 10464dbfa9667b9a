"""Finding out whether the gate works in a project, and what would mend it."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from compass.authorship.expiry import size_line
from compass.base.errors import CompassError
from compass.config.schema import Settings
from compass.context import Context, Storage
from compass.evaluators.choice import candidates
from compass.guards.definition.loading import rulebook
from compass.hooks.agents.adapter import Adapter
from compass.hooks.install.command import COMPILED_CLIENT, compiled_client_works, install_command
from compass.hooks.install.probe import Probe, probing
from compass.hooks.install.setup import Diagnosis
from compass.measure.cost import cost_line
from compass.store.database import STORAGE_ERRORS, Database, StorageError
from compass.store.notices import take_database_notices

REINSTALL = "Reinstall Compass, then run `compass install`."


def examine(context: Context, adapters: Sequence[Adapter]) -> Iterator[Diagnosis]:
    for adapter in adapters:
        yield from adapter.setup().diagnose(context)
    yield from _settings(context)
    yield from _storage(context)
    project = context.workspace.project
    tried = {"local"}  # one request to each model is enough, and the user pays for it
    for adapter in adapters:
        judge, *_ = candidates(context.settings, context.env, project, adapter.name)
        yield from _hook_calls(context, adapter, tries_model=judge.name not in tried)
        tried.add(judge.name)


def _settings(context: Context) -> Iterator[Diagnosis]:
    config, guards = context.config, rulebook(context.config)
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


def _storage(context: Context) -> Iterator[Diagnosis]:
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
        cost = cost_line(context)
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
