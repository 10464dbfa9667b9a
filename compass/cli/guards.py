"""`compass guards` and `compass audit`."""

import difflib
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from compass.cli.output import JsonFlag, say, say_json, warn
from compass.context import Context, current_context
from compass.errors import CompassError
from compass.guards.auditing import audit_guard, audit_scene
from compass.guards.builtins.layout import scaffold as scaffold_layout
from compass.guards.engine import apply_guards
from compass.guards.event import Event, GuardOutcome
from compass.guards.loading import rulebook
from compass.guards.reset import forget_policies, reset_guard
from compass.guards.rulebook import Guard
from compass.guards.status import Status, how_to_begin, statuses
from compass.guards.store import GuardStore
from compass.hooks import installer
from compass.hooks.guarding import EVENTS, event_of
from compass.hooks.payloads import decode_payload
from compass.text import counted, one_line

guards = typer.Typer(help="List, try out and reset guards.", no_args_is_help=True)

GuardIds = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", show_default=False)]
_SESSION_HELP = "A session's id, or its beginning."


@guards.command("list")
def list_guards(
    as_json: JsonFlag = False,
    session: Annotated[str, typer.Option(metavar="ID", help=_SESSION_HELP)] = "",
) -> None:
    """Show each guard, its level, and what it waits for in the latest session."""
    context = current_context()
    found = statuses(context, next(iter(_sessions(context, session)), ""))
    if as_json:
        for status in found:
            say_json(_fields_of(status))
    elif found:
        _print_table(found)
    else:
        say(how_to_begin())
    _warn_of_faults(context)
    if found:
        _warn_if_not_running(context)


def _print_table(found: Sequence[Status]) -> None:
    rows = [("GUARD", "KIND", "ON", "LEVEL", "STATE")]
    for status in found:
        rule = status.guard.rule
        rows.append(
            (status.guard.id, rule.kind, ",".join(rule.events), status.setting.level, status.state)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, map(one_line, row), widths)).rstrip())


def _fields_of(status: Status) -> dict[str, Any]:
    guard, report = status.guard, status.report
    return {
        "id": guard.id,
        "kind": guard.rule.kind,
        "on": guard.rule.events,
        "level": status.setting.level,
        "level_source": status.setting.source,
        "source": guard.source,
        "description": guard.rule.description,
        "state": status.state,
        "waiting": status.waiting,
        "notes": status.notes,
        "results": [result.model_dump() for result in report.results] if report else [],
        "firings": [asdict(firing) for firing in status.firings],
    }


def _warn_of_faults(context: Context) -> None:
    book = rulebook(context.config)
    for problem in (*context.config.problems, *book.problems):
        warn(problem)
    for line in book.withheld:
        warn(f"waits for `compass trust`: {line}")


def _warn_if_not_running(context: Context) -> None:
    hooks = installer.status(context)
    if not context.settings.enabled:
        warn("no guard runs while `enabled` is false")
    elif hooks.problem:
        warn(hooks.problem)
    elif not hooks.registered:
        warn(f"no guard runs until the hooks are installed. Run `{hooks.fix}`.")


@guards.command("test")
def try_guards(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]... [FILE]", show_default=False)
    ] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="Try this prompt.")] = None,
    command: Annotated[str | None, typer.Option(metavar="TEXT", help="Try this command.")] = None,
    edit: Annotated[str | None, typer.Option(metavar="PATH", help="Try editing it.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Dry-run all guards, or those named, on a hook's JSON event from FILE or standard input.

    Checks run. Nothing is recorded, healed or taken from a queue.
    """
    context = current_context()
    _warn_of_faults(context)
    ids, file = list(arguments or ()), "-"
    last = ids[-1] if ids else ""
    if last not in rulebook(context.config).guards and (
        last == "-" or Path(last).suffix or Path(last).is_file()
    ):
        file = ids.pop()
    _named(ids, context)
    payload = _made_up_payload(prompt, command, edit) or _payload_in(file)
    outcome = apply_guards(_event(payload, context), context, dry_run=True, only=ids)
    if as_json:
        fields = asdict(outcome)
        del fields["requested"]
        say_json(fields)
    else:
        _print_outcome(outcome)


def _made_up_payload(prompt: str | None, command: str | None, edit: str | None) -> dict[str, Any]:
    if [prompt, command, edit].count(None) < 2:
        raise CompassError("give only one of --prompt, --command and --edit")
    if prompt is not None:
        return {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
    call = {"hook_event_name": "PreToolUse"}
    if command is not None:
        return call | {"tool_name": "Bash", "tool_input": {"command": command}}
    if edit is not None:
        path = Path(edit).expanduser().resolve()
        return call | {"tool_name": "Edit", "tool_input": {"file_path": str(path)}}
    return {}


def _payload_in(file: str) -> dict[str, Any]:
    if file == "-" and sys.stdin.isatty():
        raise CompassError("give an event as a file, or use --prompt, --command or --edit")
    return decode_payload(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())


def _event(payload: dict[str, Any], context: Context) -> Event:
    if str(payload.get("hook_event_name")) not in EVENTS:
        raise CompassError(f"the event's hook_event_name must be one of {', '.join(EVENTS)}")
    event = event_of({"cwd": context.workspace.project} | payload)
    if event is None:
        raise CompassError("guards never see this event: it is no user's prompt, or a failed call")
    return event


def _print_outcome(outcome: GuardOutcome) -> None:
    for firing in outcome.firings:
        say(f"{firing.guard}: {firing.outcome} ({firing.level})")
        say("\n".join(f"  {line}" for line in firing.reason.splitlines()))
    if not outcome.firings:
        say("No guard fires.")


@guards.command()
def reset(
    ids: GuardIds = None,
    session: Annotated[str, typer.Option(metavar="ID", help=_SESSION_HELP)] = "",
) -> None:
    """Make all guards, or those named, forget what they have seen in this project."""
    context = current_context()
    store = GuardStore(context.storage.database, context.workspace.project)
    named, sessions = _named(ids or (), context), _sessions(context, session)
    chosen = named or list(rulebook(context.config).guards.values())
    for guard in chosen:
        reset_guard(guard, store, sessions)
    for guard in named:
        forget_policies(guard, store)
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
    context = current_context()
    _warn_of_faults(context)
    scene = audit_scene(context)
    chosen = _named(ids or (), context) or list(scene.book.on("manual"))
    passed = not (context.config.problems or scene.book.problems or scene.book.withheld)
    for guard in chosen:
        if guard.rule.kind != "check":
            raise CompassError(f"{guard.id} has no checks: it is a {guard.rule.kind} guard")
    for guard in [_rooted(guard, root) for guard in chosen]:
        for check in scene.book.checks_of(guard) if scaffold else ():
            for name in scaffold_layout(check, context.workspace):
                (warn if as_json else say)(f"created {name}")
        for result in audit_guard(guard, scene).results:
            passed = passed and not result.blocks
            if as_json:
                say_json({"guard": guard.id} | result.model_dump())
            else:
                say(f"{guard.id}: " + "\n".join(result.lines))
    if passed and not scene.results and not as_json:
        say('Nothing to audit: no check guard has on = "manual" and any checks.')
    if not passed:
        raise typer.Exit(1)


def _rooted(guard: Guard, root: Path | None) -> Guard:
    if root is None:
        return guard
    folder = {"root": str(root.expanduser().resolve())}
    checks = tuple(c.model_copy(update=folder) if c.builtin else c for c in guard.rule.checks)
    return replace(guard, rule=guard.rule.model_copy(update={"checks": checks}))


def _named(ids: Sequence[str], context: Context) -> list[Guard]:
    known = rulebook(context.config).guards
    for guard_id in ids:
        if guard_id not in known:
            close = difflib.get_close_matches(guard_id, known, 1)
            hint = f"Did you mean {close[0]}?" if close else "See `compass guards list`."
            raise CompassError(f"no guard {guard_id} is on in this project. {hint}")
    return [known[guard_id] for guard_id in ids]


def _sessions(context: Context, beginning: str) -> list[str]:
    known = GuardStore(context.storage.database, context.workspace.project).sessions()
    found = [beginning] if beginning in known else [s for s in known if s.startswith(beginning)]
    if beginning and not found:
        raise CompassError(f"guards have seen no session {beginning} in this project")
    return found
