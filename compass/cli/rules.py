"""`compass rules`."""

from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from compass.base.text import one_line
from compass.cli.output import JsonFlag, say, say_json
from compass.context import Context, current_context
from compass.gate.remembered import as_house_rules
from compass.holds import lasting
from compass.holds.in_force import LimitInForce, limits_in_project
from compass.hooks.agents.registry import ADAPTERS, with_all_agents
from compass.model.conversation import Instructions
from compass.model.remembered import RememberedAnswer

rules = typer.Typer(help="List, add and forget this project's rules and remembered answers.")
adding = typer.Typer(help="Add a rule to this project.", no_args_is_help=True)
rules.add_typer(adding, name="add")


@rules.callback(invoke_without_command=True)
def list_rules(command: typer.Context, as_json: JsonFlag = False) -> None:
    if command.invoked_subcommand:
        return
    context = current_context()
    answers, files = lasting.remembered_answers(context), project_instructions(context)
    notes = as_house_rules([each.words for each in answers if each.answer == "note"])
    limits = limits_in_project(context, (notes, *files))
    if as_json:
        for fields in (
            *map(_answer_fields, answers),
            *map(_limit_fields, limits),
            *map(_file_fields, files),
        ):
            say_json(fields)
        return
    _section("Remembered answers", [_answer_line(answer) for answer in answers])
    _section("Limits", [_limit_line(limit, context) for limit in limits])
    _section("Instruction files", [_file_line(file, context) for file in files])
    if answers:
        say("Drop an answer with: compass rules forget ID")


_Path = Annotated[
    str,
    typer.Option(
        "--path",
        metavar="GLOB",
        help="A change there, from the project's top. A bare name matches in every folder.",
        show_default=False,
    ),
]
_Command = Annotated[
    str,
    typer.Option(
        "--command",
        metavar="COMMAND",
        help="A command that starts so, however it is wrapped or spelt.",
        show_default=False,
    ),
]


@adding.command()
def never(path: _Path = "", command: _Command = "") -> None:
    """Deny a change to a path, or a command."""
    _report(lasting.add(current_context(), "never", path=path, command=command, by="cli"))


@adding.command()
def ask(path: _Path = "", command: _Command = "") -> None:
    """Always ask you about a change to a path, or about a command."""
    _report(lasting.add(current_context(), "ask", path=path, command=command, by="cli"))


@adding.command()
def note(text: Annotated[list[str], typer.Argument(metavar="TEXT")]) -> None:
    """Add a house rule in your own words, for the judge and for the agent."""
    _report(lasting.add(current_context(), "note", text=" ".join(text), by="cli"))


def _report(rule: RememberedAnswer) -> None:
    say(f"Added {rule.id}: {one_line(rule.sentence)}")


@rules.command()
def forget(
    answer_id: Annotated[str, typer.Argument(metavar="ID", help="From `compass rules`.")],
) -> None:
    """Drop a rule, an always or a never."""
    answer = lasting.forget(current_context(), answer_id)
    say(f"Forgot: {one_line(answer.sentence).removesuffix('.')}.")


def project_instructions(context: Context) -> tuple[Instructions, ...]:
    """All that any agent would load for some file of the project."""
    workspace = with_all_agents(context).workspace
    git = workspace.git()
    paths = tuple(file.path for file in (git and git.tracked()) or ())
    found = (
        file
        for adapter in ADAPTERS.values()
        for file in adapter.instructions(workspace, workspace.project, paths)
    )
    return tuple({file.source: file for file in found}.values())


def _section(title: str, lines: list[str]) -> None:
    say(f"{title}:" if lines else f"{title}: none.")
    for line in lines:
        say(f"  {line}")


def _answer_line(answer: RememberedAnswer) -> str:
    day = datetime.fromtimestamp(answer.at).date()
    words = one_line(answer.sentence)
    return f"{answer.id}  {words} ({day}, from the {answer.by})"


def _limit_line(limit: LimitInForce, context: Context) -> str:
    source = context.workspace.shorten(limit.source) if limit.source else "the conversation"
    session = f", session {limit.session_id[:8]}" if limit.session_id else ""
    return one_line(f'"{limit.text}" ({source}{session})')


def _file_line(file: Instructions, context: Context) -> str:
    name = context.workspace.shorten(file.source)
    return one_line(f"{name}: {file.problem}" if file.problem else name)


def _answer_fields(answer: RememberedAnswer) -> dict[str, Any]:
    return {
        "type": "answer",
        "id": answer.id,
        "answer": answer.answer,
        "text": answer.kind.words,
        "source": answer.by,
        "at": datetime.fromtimestamp(answer.at, UTC).isoformat(timespec="seconds"),
        "despite": answer.despite,
    }


def _limit_fields(limit: LimitInForce) -> dict[str, Any]:
    return {
        "type": "limit",
        "text": limit.text,
        "source": limit.source or "conversation",
        "session_id": limit.session_id or None,
    }


def _file_fields(file: Instructions) -> dict[str, Any]:
    return {"type": "instructions", "source": file.source, "problem": file.problem or None}
