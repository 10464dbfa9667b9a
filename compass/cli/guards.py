"""`compass guards` and `compass audit`."""

import difflib
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from compass.base.errors import CompassError
from compass.base.text import counted, one_line
from compass.cli.output import JsonFlag, say, say_json, table, warn
from compass.context import Context, current_context
from compass.guards.definition.loading import rulebook
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import EventName
from compass.guards.kinds.builtins import scaffold as scaffold_layout
from compass.guards.manual import (
    MOMENTS,
    GuardStatus,
    audit_guard,
    audit_scene,
    dry_run,
    how_to_begin,
    reset_guard,
    statuses,
    turn_with,
)
from compass.guards.results import CheckResult, GuardOutcome
from compass.guards.run import GuardRun, moment_of
from compass.guards.store import store_of
from compass.hooks.agents.adapter import Delivery, decode_payload
from compass.hooks.agents.registry import adapter_named, with_all_agents
from compass.hooks.agents.registry import statuses as hook_statuses
from compass.model.call import Call
from compass.model.call_format import call_of
from compass.model.event import Event

_GUARDED_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")

guards = typer.Typer(help="List, try out and reset guards.", no_args_is_help=True)

GuardIds = Annotated[list[str] | None, typer.Argument(metavar="ID", help="Only these guards.")]
Outcomes = Sequence[tuple[EventName, GuardOutcome]]
_SESSION_HELP = "A session's id, or its beginning."


@guards.command("list")
def list_guards(
    as_json: JsonFlag = False,
    session: Annotated[str, typer.Option(metavar="ID", help=_SESSION_HELP)] = "",
) -> None:
    """Show each guard, its level, and what it waits for."""
    context = current_context().for_guards()
    found = statuses(context, next(iter(_sessions(context, session)), ""))
    if as_json:
        for status in found:
            say_json(_fields_of(status))
    elif found:
        _print_table(found)
    else:
        say(how_to_begin())
    warn_of_faults(context)
    if found:
        _warn_if_not_running(context)


def _print_table(found: Sequence[GuardStatus]) -> None:
    rows = [("GUARD", "KIND", "ON", "LEVEL", "STATE")]
    for status in found:
        guard, events = status.guard, ",".join(status.guard.definition.events)
        state = one_line(status.state)
        rows.append((guard.id, guard.definition.kind, events, status.setting.level, state))
    say("\n".join(table(rows)))


def _fields_of(status: GuardStatus) -> dict[str, Any]:
    guard, report = status.guard, status.report
    return {
        "id": guard.id,
        "kind": guard.definition.kind,
        "on": guard.definition.events,
        "level": status.setting.level,
        "level_source": status.setting.source,
        "source": guard.source,
        "description": guard.definition.description,
        "state": status.state,
        "waiting": status.waiting,
        "notes": status.notes,
        "results": [result.model_dump() for result in report.results] if report else [],
        "firings": [asdict(firing) for firing in status.firings],
    }


def warn_of_faults(context: Context) -> None:
    book = rulebook(context.config)
    for problem in (*context.config.problems, *book.problems):
        warn(problem)
    for line in book.withheld:
        warn(f"waits for `compass trust`: {line}")


def _warn_if_not_running(context: Context) -> None:
    hooks = hook_statuses(context)
    if not context.settings.enabled:
        warn("no guard runs while `enabled` is false")
    elif problem := next((each.problem for each in hooks if each.problem), ""):
        warn(problem)
    elif not any(each.registered for each in hooks):
        warn("no guard runs until the hooks are installed. Run `compass install`.")


@guards.command("test")
def try_guards(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID|FILE", help="The guards to try, then a hook's JSON event."),
    ] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="Try this prompt.")] = None,
    command: Annotated[str | None, typer.Option(metavar="TEXT", help="Try this command.")] = None,
    edit: Annotated[str | None, typer.Option(metavar="PATH", help="Try editing it.")] = None,
    text: Annotated[str, typer.Option("--text", metavar="TEXT", help="What the edit adds.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Dry-run guards on a prompt, a call or a hook's event.

    A command or an edit is tried before the call, after it, and at the stop that follows. With no
    option or file, the event comes from standard input. Checks run, but nothing is recorded,
    healed or taken from a queue.
    """
    context = with_all_agents(current_context().for_guards())
    warn_of_faults(context)
    ids = list(arguments or ())
    file = ids.pop() if ids and _is_a_file(ids[-1], context) else "-"
    _named(ids, context)
    if [prompt, command, edit].count(None) + (file == "-") < 3:
        raise CompassError("give only one of --prompt, --command, --edit and a file")
    if text and edit is None:
        raise CompassError("--text goes with --edit")
    if call := _made_up_call(command, edit, text):
        events = turn_with(call)
    elif prompt is not None:
        events = [_event({"hook_event_name": "UserPromptSubmit", "prompt": prompt}, context)]
    else:
        events = [_event(_payload_in(file), context)]
    outcomes = list(dry_run(events, context, ids, adapter_named(None)))
    if as_json:
        _print_json(outcomes)
    else:
        _print_firings(outcomes, ids, context)


def _is_a_file(argument: str, context: Context) -> bool:
    if argument in rulebook(context.config).guards:
        return False
    return argument == "-" or bool(Path(argument).suffix) or Path(argument).is_file()


def _print_json(outcomes: Outcomes) -> None:
    for moment, outcome in outcomes:
        fields = {key: value for key, value in asdict(outcome).items() if key != "requested"}
        say_json({"event": moment} | fields)


def _made_up_call(command: str | None, edit: str | None, text: str) -> Call | None:
    folder = str(Path.cwd())
    if command is not None:
        return call_of("Bash", {"command": command}, cwd=folder)
    if edit is not None:
        path = str(Path(edit).expanduser().resolve())
        return call_of("Edit", {"file_path": path, "new_string": text}, cwd=folder)
    return None


def _payload_in(file: str) -> dict[str, Any]:
    if file != "-" and not Path(file).exists():
        raise CompassError(f"{file} is neither a file nor a guard that is on")
    if file != "-":
        return decode_payload(Path(file).read_bytes())
    if sys.stdin.isatty() or not (piped := sys.stdin.buffer.read().strip()):
        raise CompassError("say what to try: --prompt, --command, --edit, or a file with an event")
    return decode_payload(piped)


def _event(payload: dict[str, Any], context: Context) -> Event:
    if str(payload.get("hook_event_name")) not in _GUARDED_EVENTS:
        raise CompassError(
            f"the event's hook_event_name must be one of {', '.join(_GUARDED_EVENTS)}"
        )
    fields = {"cwd": context.workspace.project, "session_id": ""} | payload
    event = adapter_named(None).events_of(fields, Delivery(b"", {}))[-1]
    if moment_of(event) is None:
        raise CompassError("guards never see this event: it is no user's prompt, or a failed call")
    return event


def _print_firings(outcomes: Outcomes, ids: Sequence[str], context: Context) -> None:
    firings = [firing for _, outcome in outcomes for firing in outcome.firings]
    for firing in firings:
        say(f"{firing.guard}: {firing.outcome} ({firing.level}, {MOMENTS[firing.event]})")
        say("\n".join(f"  {line}" for line in firing.reason.splitlines()))
    if firings:
        return
    say("No guard fires.")
    for status in statuses(context, ""):
        guard = status.guard
        if status.idle and (guard.id in ids if ids else not guard.source.startswith("preset ")):
            say(f"{guard.id} is {status.state}")


@guards.command()
def reset(
    ids: GuardIds = None,
    session: Annotated[str, typer.Option(metavar="ID", help=_SESSION_HELP)] = "",
) -> None:
    """Make guards forget what they have seen in this project."""
    context = current_context().for_guards()
    store = store_of(context)
    named, sessions = _named(ids or (), context), _sessions(context, session)
    chosen = named or list(rulebook(context.config).guards.values())
    for guard in chosen:
        reset_guard(guard, store, sessions)
    for guard in named:
        store.user_notes.forget(f"{guard.id}/")  # its policies, which all projects share
    say(f"Reset {', '.join(ids) if ids else counted(len(chosen), 'guard')}.")


def audit(
    ids: GuardIds = None,
    as_json: JsonFlag = False,
    scaffold: Annotated[
        bool, typer.Option("--scaffold", help="First create what a layout lacks.")
    ] = False,
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for doctor and layout checks.")
    ] = None,
) -> None:
    """Run the manual checks, or those of the guards named. Exits 1 if a critical one fails."""
    context = current_context().for_guards()
    warn_of_faults(context)
    run = audit_scene(context)
    passed = not any((context.config.problems, run.book.problems, run.book.withheld))
    for guard in _to_audit(ids or (), root, run):
        if scaffold:
            _scaffold(guard, run, warn if as_json else say)
        passed &= _print_results(guard, audit_guard(guard, run).results, as_json)
    for message in run.for_user:
        warn(message)
    if not passed:
        raise typer.Exit(1)
    if not (run.results or as_json):
        say('Nothing to audit: no check guard has on = "manual" and any checks.')


def _to_audit(ids: Sequence[str], root: Path | None, run: GuardRun) -> list[Guard]:
    chosen = _named(ids, run.context) or list(run.book.on("manual"))
    for guard in chosen:
        if guard.definition.kind != "check":
            raise CompassError(f"{guard.id} has no checks: it is a {guard.definition.kind} guard")
    return [_rooted(guard, root) for guard in chosen]


def _scaffold(guard: Guard, run: GuardRun, show: Callable[[str], None]) -> None:
    for check in run.book.checks_of(guard):
        for name in scaffold_layout(check, run.workspace):
            show(f"created {name}")


def _print_results(guard: Guard, results: Sequence[CheckResult], as_json: bool) -> bool:
    """Gives whether every critical check passed."""
    for result in results:
        if as_json:
            say_json({"guard": guard.id} | result.model_dump())
        else:
            say(f"{guard.id}: " + "\n".join(result.lines))
    return not any(result.blocks for result in results)


def _rooted(guard: Guard, root: Path | None) -> Guard:
    if root is None:
        return guard
    folder = {"root": str(root.expanduser().resolve())}
    checks = tuple(c.model_copy(update=folder) if c.builtin else c for c in guard.definition.checks)
    return replace(guard, definition=guard.definition.model_copy(update={"checks": checks}))


def _named(ids: Sequence[str], context: Context) -> list[Guard]:
    known = rulebook(context.config).guards
    for guard_id in ids:
        if guard_id not in known:
            close = difflib.get_close_matches(guard_id, known, 1)
            hint = f"Did you mean {close[0]}?" if close else "See `compass guards list`."
            raise CompassError(f"no guard {guard_id} is on in this project. {hint}")
    return [known[guard_id] for guard_id in ids]


def _sessions(context: Context, beginning: str) -> list[str]:
    known = store_of(context).sessions()
    found = [beginning] if beginning in known else [s for s in known if s.startswith(beginning)]
    if beginning and not found:
        raise CompassError(f"guards have seen no session {beginning} in this project")
    return found
