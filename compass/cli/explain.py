"""`compass explain`: what Compass takes a shell command to do."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from compass.base.text import one_line
from compass.cli.output import JsonFlag, say, say_json, warn
from compass.context import Context, current_context
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.effects.self_protection import tampering
from compass.hooks.agents.registry import with_all_agents
from compass.model.call import Call
from compass.model.call_format import call_of
from compass.model.effect import Effect, describe_target

Command = Annotated[
    str,
    typer.Argument(help='The command, quoted. With -, read {"command": …} lines from stdin.'),
]


def explain(command: Command, as_json: JsonFlag = False) -> None:
    """Show a shell command's effect and targets, without running it."""
    context = with_all_agents(current_context())
    for problem in context.config.problems:
        warn(problem)
    failed = False
    for text in _commands_from_stdin() if command == "-" else [command]:
        if isinstance(text, ValueError):
            failed = True
            warn(str(text))
            if as_json:  # keeps the output's lines in step with the input's
                say_json({"error": str(text)})
            continue
        call = call_of("Bash", {"command": text}, cwd=os.getcwd())
        effect = effect_of(call, context.workspace, context.settings)
        if as_json:
            _print_json(effect, context)
        else:
            if command == "-":
                say(f"$ {one_line(text)}")
            _print_text(call, effect, context)
    if failed:
        raise typer.Exit(1)


def _commands_from_stdin() -> Iterator[str | ValueError]:
    for number, line in enumerate(sys.stdin.buffer, start=1):
        try:
            if not (text := line.decode("utf-8-sig").strip()):
                continue
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            yield ValueError(f"line {number} is not JSON in UTF-8: {error}")
            continue
        command = fields.get("command") if isinstance(fields, dict) else None
        is_text = isinstance(command, str)
        yield str(command) if is_text else ValueError(f'line {number} has no "command" text')


def _print_json(effect: Effect, context: Context) -> None:
    targets = effect.names(context.workspace)
    say_json({"effect": effect.kind, "targets": targets, "operation": effect.operation})


def _print_text(call: Call, effect: Effect, context: Context) -> None:
    workspace = context.workspace
    if not effect.is_gated:
        say(f"{effect.kind}: not gated")
        return
    say(f"{effect.kind}: {one_line(effect.operation)}")
    for target in effect.targets:
        say(f"  {one_line(describe_target(target, workspace))}")
    impact = impact_of(effect, workspace)
    if reason := effect.over_limit or tampering(call, effect, workspace):
        say(f"Always held. {reason}")
    elif impact.scratch:
        say("Scratch: always passes.")
    elif impact.consequential:
        say(f"Consequential: {'; '.join(impact.consequences)}.")
    else:
        say("Routine.")
