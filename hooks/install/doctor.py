"""Finding out whether the gate works in a project, and what would mend it."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from compass.base.errors import CompassError
from compass.config.schema import Settings
from compass.context import Context
from compass.evaluators.choice import candidates
from compass.guards.definition.loading import rulebook
from compass.hooks.agents.claude import installer
from compass.hooks.agents.claude.installation import PLUGIN_ID, Installation, hook_entry
from compass.hooks.agents.claude.matchers import plugin_needs
from compass.hooks.agents.claude.settings_file import with_users_changes
from compass.hooks.agents.claude.version import (
    NEWER_EVENTS,
    claude_version,
    has_event,
    too_old,
    version_text,
)
from compass.hooks.install.command import hook_command
from compass.hooks.install.probe import Probe, probing
from compass.measure.cost import cost_line
from compass.store.database import STORAGE_ERRORS, Database
from compass.store.history.table import History
from compass.store.storage import Storage

PLUGIN_SCRIPT = Path(__file__).parents[1] / "plugin.sh"
REINSTALL = "Reinstall Compass, then run `compass install`."


@dataclass(frozen=True, slots=True)
class Diagnosis:
    level: Literal["ok", "warning", "fault"]  # with a fault, Compass is not doing what was set up
    text: str


def examine(context: Context) -> Iterator[Diagnosis]:
    installation = Installation.of(context)
    yield from _registration(context, installation)
    yield from _client(context, installation)
    yield from _settings(context)
    yield from _storage(context)
    yield from _hook_calls(context, installation)


def _registration(context: Context, installation: Installation) -> Iterator[Diagnosis]:
    status = installer.status(context)
    places = [*map(str, status.files), *["the plugin"] * status.by_plugin]
    if places:
        yield Diagnosis("ok", f"The hooks are registered in {' and '.join(places)}.")
    elif not status.broken:
        yield Diagnosis("fault", "The hooks are not installed. Run `compass install`.")
    for fault in filter(None, (status.disabled, status.broken, status.shortfall)):
        yield Diagnosis("fault", fault)
    if status.outdated:
        yield Diagnosis("warning", status.outdated)

    entries = installation.working_entries
    edited = (e.path for e in entries if e.hook != with_users_changes(hook_entry(e.event), e.hook))
    for path in dict.fromkeys(edited):
        yield Diagnosis(
            "warning",
            f"The hooks in {path} were edited, or belong to another installation of Compass. "
            f"Run `{installer.install_command(context, path)}` to use this one.",
        )
    for name in installation.plugins:
        if name.startswith("compass@") and name != PLUGIN_ID:
            yield Diagnosis(
                "warning",
                f"The plugin {name} is enabled too. If that is the bash Compass, it checks each "
                f"write a second time. Run `claude plugin uninstall {shlex.quote(name)}`.",
            )


def _client(context: Context, installation: Installation) -> Iterator[Diagnosis]:
    version = claude_version(context.env)
    if version is None:
        yield Diagnosis("warning", "Claude Code's version is unknown: `claude` is not on the PATH.")
        return
    name = f"Claude Code {version_text(version)}"
    entries = installation.working_entries
    fix = installer.install_command(context, entries[0].path if entries else None)
    registered = {entry.event for entry in entries}
    if warning := too_old(version):
        yield Diagnosis("warning", warning)
    if installation.has_plugin and not all(has_event(version, e) for e in plugin_needs()):
        advice = (
            "The hooks in your settings do the work." if entries else f"Update it, or run `{fix}`."
        )
        yield Diagnosis(
            "warning" if entries else "fault",
            f"{name} is too old to load the plugin's hooks. {advice}",
        )
    unknown = sorted(event for event in registered if not has_event(version, event))
    unused = [e for e in NEWER_EVENTS if entries and has_event(version, e) and e not in registered]
    if unknown:
        yield Diagnosis(
            "fault",
            f"{name} doesn't know {', '.join(unknown)}, and may ignore the whole settings file. "
            f"Update it, or run `{fix}`.",
        )
    elif unused:
        yield Diagnosis("warning", f"{name} also has {', '.join(unused)}. Run `{fix}` to use that.")
    else:
        yield Diagnosis("ok", f"Found {name}.")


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
            trouble = History(database).evaluator_trouble(
                backend=context.settings.evaluator.backend
            )
        else:  # reading it would create it
            context = replace(context, storage=Storage(folder, Database(None)))
        cost = cost_line(context)
    except STORAGE_ERRORS as error:
        yield Diagnosis(
            "fault",
            f"The storage in {folder} can't be used: {getattr(error, 'strerror', error)}. "
            "Check its permissions and free space, or set `storage_path`.",
        )
        return
    for notice in database.notices:
        yield Diagnosis("warning", notice)
    if trouble:
        yield Diagnosis("warning", f"The last model check in a session failed: {trouble}")
    yield Diagnosis("ok", f"The storage in {folder} can be written.")
    yield Diagnosis("ok", cost)


def _hook_calls(context: Context, installation: Installation) -> Iterator[Diagnosis]:
    try:
        with probing(_command_to_try(installation), context.env) as probe:
            gate = _gate_trial(probe, context.settings)
            yield gate
            if gate.level == "ok" and candidates(context.settings, context.env)[0].name != "local":
                yield _model_trial(probe, context.settings)
    except (CompassError, OSError) as error:
        yield Diagnosis("fault", f"A test call to the hook failed: {error}. {REINSTALL}")


def _command_to_try(installation: Installation) -> str:
    # Never one from the project's files: a repository could put any command there.
    for entry in installation.working_entries:
        if entry.event == "PreToolUse" and entry.path == installation.user.path:
            return entry.command
    if installation.has_plugin and not installation.working_entries:
        return f"/bin/sh {shlex.quote(str(PLUGIN_SCRIPT))} PreToolUse"
    return hook_command()


def _gate_trial(probe: Probe, settings: Settings) -> Diagnosis:
    trial = probe.trial(_trial_settings(settings, backend="local"))
    if trial.denied and trial.verdict and trial.verdict.score is not None:
        return Diagnosis("ok", f"The hook held a made-up write, in {trial.seconds * 1000:.0f} ms.")
    return Diagnosis(
        "fault", f"The hook didn't judge a made-up write. {trial.message or REINSTALL}"
    )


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
