"""`compass pending`, `compass resolve` and `compass tell`."""

import os
import sys
from typing import Annotated, Literal

import typer

from compass.base.errors import CompassError
from compass.base.text import one_line
from compass.cli.output import JsonFlag, figure, say, say_json, warn
from compass.context import current_context
from compass.holds import messages
from compass.holds.answers import Answers
from compass.holds.lasting import offer
from compass.hooks.agents.registry import ADAPTERS
from compass.model.hold import Hold
from compass.model.remembered import Lasting
from compass.session import tell as notes
from compass.store.database import STORAGE_ERRORS
from compass.store.spool import Spool
from compass.undo.turns import context_of_turns

AnswerChoice = Literal["proceed", "clarify", "redirect", "cancel", "always", "never"]


def pending(
    as_json: JsonFlag = False,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this agent's, such as claude.")
    ] = None,
) -> None:
    """List the writes that wait for an answer, oldest first."""
    context = current_context()
    holds = [hold for hold in Answers(context).sweep() if hold.awaits_answer]
    if agent:
        holds = [hold for hold in holds if hold.agent == agent.strip().lower()]
    for problem in context.storage.spool.scan()[1]:
        warn(problem)
    if not as_json:
        say(_listing(holds))
        return
    for hold in holds:
        say_json(messages.fields_of(hold))


def _listing(holds: list[Hold]) -> str:
    advice = "Answer with: compass resolve ID proceed|cancel|always|never|clarify TEXT"
    return "\n".join([*map(_summary, holds), advice]) if holds else "None."


def resolve(
    hold_id: Annotated[str, typer.Argument(metavar="ID", help="From `compass pending`.")],
    choice: Annotated[AnswerChoice, typer.Argument(case_sensitive=False)],
    text: Annotated[
        list[str] | None,
        typer.Argument(help="What you meant. Clarify re-checks with it; redirect refuses with it."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Save always or never unasked.")] = False,
) -> None:
    """Answer a held write."""
    context = current_context()
    answers, words = Answers(context, warn), " ".join(text or ())
    hold_id = hold_id.strip().lower()
    is_watched = _is_watched(context.storage.spool, hold_id)
    if words and choice not in ("clarify", "redirect"):
        raise CompassError(f"`{choice}` takes no text. To pass it on, use `clarify` or `redirect`.")
    if choice == "always" or choice == "never":
        if not yes:
            _confirm(context.storage.spool.get(hold_id), choice)
        hold = _remember(answers, hold_id, choice)
    else:
        hold = _answer_once(answers, hold_id, choice, words)
    say(_outcome(hold, is_watched))
    if suggestion := messages.suggestion(hold):
        say(suggestion)


def _is_watched(spool: Spool, hold_id: str) -> bool:
    return spool.get(hold_id) is not None and spool.is_held(hold_id, "wait")


def _answer_once(answers: Answers, hold_id: str, choice: AnswerChoice, words: str) -> Hold:
    if choice == "proceed":
        return answers.proceed(hold_id, "cli")
    if choice == "cancel":
        return answers.cancel(hold_id, "cli")
    if choice == "redirect":
        return answers.redirect(hold_id, words, "cli")
    hold = answers.clarify(hold_id, words, "cli")
    if hold.state.rechecks and not hold.state.answer_text:
        say(f"Re-checked: {figure(hold.verdict.score)} -> {figure(hold.current_verdict.score)}.")
    return hold


def _remember(answers: Answers, hold_id: str, answer: Lasting) -> Hold:
    hold = answers.remember(hold_id, answer, "cli")
    say(f"In this project, {answer}: {one_line(offer(hold, answer).words)}.")
    say("`compass rules` lists such answers, and `compass rules forget ID` drops one.")
    return hold


def _confirm(hold: Hold | None, answer: Lasting) -> None:
    """At a terminal, name the kind of act before it is saved."""
    words = offer(hold, answer).words if hold else ""
    if words and sys.stdin.isatty():
        typer.confirm(f"In this project, {answer} {one_line(words)}?", abort=True)


def _summary(hold: Hold) -> str:
    always, never = offer(hold, "always").words, offer(hold, "never").words
    lines = [
        f"{hold.id} {hold.title} ({hold.agent_title}, in {hold.workspace.project})",
        f"Why: {messages.why(hold)}",
        *messages.circumstances(hold),
        f"Waiting: {hold.what}" if hold.earlier else "",
        messages.figures(hold),
    ]
    if always == never:
        lines.append(always and f"Always or never: {always}")
    else:
        lines += [always and f"Always: {always}", never and f"Never: {never}"]
    return "\n  ".join(map(one_line, filter(None, lines)))


def _outcome(hold: Hold, is_watched: bool) -> str:
    what = one_line(hold.what)
    if hold.awaits_answer:
        return (
            f"Still held: {one_line(hold.current_verdict.rationale)}\nProceed, cancel, or say more."
        )
    if hold.is_in_dialog and not is_watched:
        return f"Sent: {what}. If the dialog in {hold.agent_title} stays open, answer there."
    if hold.state.name == "granted":
        return f"Released: {what}. Send the agent any message within 10 minutes, and it retries."
    if hold.releases:
        return f"Released: {what}."
    if hold.resolution == "redirect":
        return f"Refused: {what}. The agent gets your text."
    return f"Cancelled: {what}." if hold.resolution == "cancel" else f"{hold.id} has ended."


def tell(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="It counts as your own words.")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Also end the turn.")] = False,
    session: Annotated[
        str, typer.Option(metavar="ID", help="Which of several. The start of its id is enough.")
    ] = "",
) -> None:
    """Give the project's running agent a note, or stop it."""
    text = " ".join(words or ()).strip()
    if not (text or stop):
        raise CompassError("Give the note's text, or --stop.")
    try:
        context = context_of_turns(current_context(), os.getcwd())
        session_id = notes.find_session(context, session.strip()).session_id
        if text:
            say(notes.send(context, session_id, text))
    except (CompassError, *STORAGE_ERRORS) as error:
        raise CompassError(f"{error}\nNot sent: {text}" if text else str(error)) from None
    if stop:
        say(notes.stop(context, session_id, "cli", agents_that_end_turns()))


def agents_that_end_turns() -> list[str]:
    return [name for name, adapter in ADAPTERS.items() if "end_turn" in adapter.abilities]
