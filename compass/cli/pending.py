"""`compass pending` and `compass resolve`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from compass.base.errors import CompassError
from compass.base.text import one_line
from compass.cli.output import JsonFlag, figure, say, say_json, warn
from compass.context import current_context
from compass.holds.answers import Answers
from compass.model.hold import Item


class Choice(StrEnum):
    proceed = "proceed"
    clarify = "clarify"
    redirect = "redirect"
    cancel = "cancel"


def pending(as_json: JsonFlag = False) -> None:
    """List the writes that wait for an answer, oldest first."""
    context = current_context()
    items = [item for item in Answers(context).sweep() if item.awaits_answer]
    for problem in context.storage.spool.scan()[1]:
        warn(problem)
    for item in items:
        if as_json:
            say_json(_fields(item))
        else:
            say(_summary(item))
    if not as_json:
        say("Answer with: compass resolve ID proceed|cancel|clarify TEXT" if items else "None.")


def resolve(
    item_id: Annotated[str, typer.Argument(metavar="ID", help="From `compass pending`.")],
    choice: Annotated[Choice, typer.Argument(case_sensitive=False)],
    text: Annotated[
        list[str] | None,
        typer.Argument(help="What you meant. Clarify re-checks with it; redirect refuses with it."),
    ] = None,
) -> None:
    """Answer a held write."""
    answers, words = Answers(current_context()), " ".join(text or ())
    item_id = item_id.strip().lower()
    if choice is Choice.clarify:
        item = answers.clarify(item_id, words, "cli")
    elif choice is Choice.redirect:
        item = answers.redirect(item_id, words, "cli")
    elif words:
        raise CompassError(f"`{choice}` takes no text. To pass it on, use `clarify` or `redirect`.")
    elif choice is Choice.proceed:
        item = answers.proceed(item_id, "cli")
    else:
        item = answers.cancel(item_id, "cli")
    for problem in answers.problems:
        warn(problem)
    if choice is Choice.clarify and item.rechecks and not item.answer_text:
        say(f"Re-checked: {figure(item.verdict.score)} -> {figure(item.current_verdict.score)}.")
    say(_outcome(item))


def _fields(item: Item) -> dict[str, Any]:
    verdict = item.current_verdict
    return {
        "id": item.id,
        "session_id": item.session_id,
        "project": item.workspace.project,
        "tool_name": item.call.tool_name,
        "target": item.target,
        "reason": verdict.reason,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "concern": verdict.concern,
        "rationale": verdict.rationale,
        "readings": verdict.readings,
    }


def _summary(item: Item) -> str:
    verdict = item.current_verdict
    lines = [
        f"{item.id} {item.call.tool_name} {item.target} (in {item.workspace.project})",
        f"score {figure(verdict.score)}, spread {figure(verdict.stddev)}: {verdict.rationale}",
        *(f"could mean: {reading}" for reading in verdict.readings),
    ]
    return "\n  ".join(map(one_line, lines))


def _outcome(item: Item) -> str:
    target = one_line(item.target)
    if item.awaits_answer:
        return (
            f"Still held: {one_line(item.current_verdict.rationale)}\nProceed, cancel, or say more."
        )
    if item.status == "granted":
        return f"Released {target}. Send the agent any message within 10 minutes, and it retries."
    if item.releases:
        return f"Released {target}."
    if item.resolution == "redirect":
        return f"Refused {target}. The agent gets your text."
    return f"Cancelled {target}." if item.resolution == "cancel" else f"{target} has ended."
