"""Telling a user, once, that a model is sent more than they knew of."""

from pathlib import Path

from compass.base.files import private_folder, write_atomically
from compass.base.text import read_text
from compass.evaluators.prompt import sendable, what_is_sent
from compass.session.hook import Hook
from compass.store.history.search import Filter
from compass.store.history.table import History

PROMPT_VERSION = "3"  # raise it when more is sent
_FIRST_VERSION = "1"
_TO_SEND_LESS = (
    "`compass config set earlier_chars_max 0` withholds earlier messages, house rules and past "
    "answers, and `compass config set evaluator.backend local` sends nothing."
)


def tell_if_more_is_sent(hook: Hook) -> None:
    with hook.despite_storage():
        if hook.session.agent == "codex":
            _tell_of_codex(hook)
        _tell_of_upgrade(hook)


def _tell_of_codex(hook: Hook) -> None:
    """Perhaps nobody reads an unattended run, so the first attended session is told too."""
    storage, settings = hook.context.storage.path, hook.context.settings
    path, audience = storage / "disclosed-codex", "user" if hook.session.attended else "run"
    if settings.evaluator.backend != "auto" or _stored(path) in ("user", audience):
        return
    if not hook.gate.failover.uses_model():
        return
    hook.notices.tell(
        "Compass asks Codex's own model about each write, which uses a little of your plan. "
        f"What is sent: {what_is_sent(settings)} {_TO_SEND_LESS}"
    )
    _store(path, audience)
    if hook.session.attended:
        _store(storage / "disclosed-prompt", PROMPT_VERSION)


def _tell_of_upgrade(hook: Hook) -> None:
    storage, settings = hook.context.storage, hook.context.settings
    path = storage.path / "disclosed-prompt"
    stored = _stored(path)
    if stored == PROMPT_VERSION:
        return
    if not stored and not History(storage.database).count(Filter(), 1):
        _store(path, PROMPT_VERSION)  # a new user has had the disclosure from `compass install`
    elif hook.session.attended and hook.gate.failover.uses_model():
        news = "sends the model more than before"
        if not sendable(settings):
            news = "asks the model about every write"
        hook.notices.tell(
            f"Compass now {news}. What is sent: {what_is_sent(settings)} {_TO_SEND_LESS}"
        )
        _store(path, PROMPT_VERSION)
    elif not stored:
        _store(path, _FIRST_VERSION)


def _stored(path: Path) -> str:
    try:
        return read_text(path).strip()
    except FileNotFoundError:
        return ""


def _store(path: Path, text: str) -> None:
    private_folder(path.parent)
    write_atomically(path, f"{text}\n")
