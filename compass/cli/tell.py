"""`compass tell`: a note for the agent that is at work."""

import os
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.cli.output import say
from compass.context import current_context
from compass.hooks.agents.registry import ADAPTERS
from compass.session import tell as notes
from compass.store.database import STORAGE_ERRORS
from compass.undo.turns import context_of_turns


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
