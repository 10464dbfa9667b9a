"""`compass pending` and `compass resolve`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from compass.base.errors import CompassError
from compass.base.text import one_line
from compass.cli.output import JsonFlag, figure, say, say_json, warn
from compass.context import current_context
from compass.holds.answers import Answers
from compass.model.hold import Hold


class AnswerChoice(StrEnum):
    proceed = "proceed"
    clarify = "clarify"
    redirect = "redirect"
    cancel = "cancel"


def pending(as_json: JsonFlag = False) -> None:
    """List the writes that wait for an answer, oldest first."""
    context = current_context()
    holds = [hold for hold in Answers(context).sweep() if hold.awaits_answer]
    for problem in context.storage.spool.scan()[1]:
        warn(problem)
    for hold in holds:
        if as_json:
            say_json(_fields(hold))
        else:
            say(_summary(hold))
    if not as_json:
        say("Answer with: compass resolve ID proceed|cancel|clarify TEXT" if holds else "None.")


def resolve(
    hold_id: Annotated[str, typer.Argument(metavar="ID", help="From `compass pending`.")],
    choice: Annotated[AnswerChoice, typer.Argument(case_sensitive=False)],
    text: Annotated[
        list[str] | None,
        typer.Argument(help="What you meant. Clarify re-checks with it; redirect refuses with it."),
    ] = None,
) -> None:
    """Answer a held write."""
    answers, words = Answers(current_context()), " ".join(text or ())
    hold_id = hold_id.strip().lower()
    if choice is AnswerChoice.clarify:
        hold = answers.clarify(hold_id, words, "cli")
    elif choice is AnswerChoice.redirect:
        hold = answers.redirect(hold_id, words, "cli")
    elif words:
        raise CompassError(f"`{choice}` takes no text. To pass it on, use `clarify` or `redirect`.")
    elif choice is AnswerChoice.proceed:
        hold = answers.proceed(hold_id, "cli")
    else:
        hold = answers.cancel(hold_id, "cli")
    for problem in answers.problems:
        warn(problem)
    if choice is AnswerChoice.clarify and hold.rechecks and not hold.answer_text:
        say(f"Re-checked: {figure(hold.verdict.score)} -> {figure(hold.current_verdict.score)}.")
    say(_outcome(hold))


def _fields(hold: Hold) -> dict[str, Any]:
    verdict = hold.current_verdict
    return {
        "id": hold.id,
        "session_id": hold.session_id,
        "project": hold.workspace.project,
        "tool_name": hold.call.tool,
        "target": hold.target,
        "reason": verdict.reason,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "concern": verdict.concern,
        "rationale": verdict.rationale,
        "readings": verdict.readings,
    }


def _summary(hold: Hold) -> str:
    verdict = hold.current_verdict
    lines = [
        f"{hold.id} {hold.call.tool} {hold.target} (in {hold.workspace.project})",
        f"score {figure(verdict.score)}, spread {figure(verdict.stddev)}: {verdict.rationale}",
        *(f"could mean: {reading}" for reading in verdict.readings),
    ]
    return "\n  ".join(map(one_line, lines))


def _outcome(hold: Hold) -> str:
    target = one_line(hold.target)
    if hold.awaits_answer:
        return (
            f"Still held: {one_line(hold.current_verdict.rationale)}\nProceed, cancel, or say more."
        )
    if hold.status == "granted":
        return f"Released {target}. Send the agent any message within 10 minutes, and it retries."
    if hold.releases:
        return f"Released {target}."
    if hold.resolution == "redirect":
        return f"Refused {target}. The agent gets your text."
    return f"Cancelled {target}." if hold.resolution == "cancel" else f"{target} has ended."
