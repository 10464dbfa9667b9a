"""Telling a user, once, that an upgrade sends more to the model than they knew of."""

from compass.base.files import private_folder, write_atomically
from compass.evaluators.prompt import sendable, what_is_sent
from compass.session.handling import Handling
from compass.store.history.search import Filter
from compass.store.history.table import History

PROMPT_VERSION = "2"  # raise it when a new kind of text is sent
_FIRST_VERSION = "1"


def tell_if_more_is_sent(handling: Handling) -> None:
    storage, settings = handling.context.storage, handling.context.settings
    path = storage.path / "disclosed-prompt"
    with handling.despite_storage():
        try:
            stored = path.read_text(encoding="ascii", errors="replace").strip()
        except FileNotFoundError:
            stored = ""
        if stored == PROMPT_VERSION:
            return
        # A new user has had the disclosure from `compass install`.
        is_new = not stored and not History(storage.database).count(Filter(), 1)
        # Nobody reads the messages of an unattended run.
        can_tell = handling.session.attended and handling.gate.failover.uses_model()
        if can_tell and not is_new:
            more = ", and sends it more than before" if sendable(settings) else ""
            handling.reply.for_user.append(
                f"Compass now asks the model about every write{more}. What is sent: "
                f"{what_is_sent(settings)} `compass config set earlier_chars_max 0` withholds "
                "earlier messages, house rules and past answers, and "
                "`compass config set evaluator.backend local` sends nothing."
            )
        known = PROMPT_VERSION if is_new or can_tell else _FIRST_VERSION
        if known != stored:
            private_folder(storage.path)
            write_atomically(path, f"{known}\n")
