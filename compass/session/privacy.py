"""Telling a user, once, that a model is sent more than they knew of."""

from compass.evaluators.prompt import sendable, what_is_sent
from compass.session.hook import Hook
from compass.store.history.search import Filter
from compass.store.notices import Disclosure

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
    codex, audience = Disclosure(storage, "codex"), "user" if hook.session.attended else "run"
    if settings.evaluator.backend != "auto" or codex.told() in ("user", audience):
        return
    if not hook.gate.failover.uses_model():
        return
    hook.notices.tell(
        "Compass asks Codex's own model about each write, which uses a little of your plan. "
        f"What is sent: {what_is_sent(settings)} {_TO_SEND_LESS}"
    )
    codex.note(audience)
    if hook.session.attended:
        Disclosure(storage, "prompt").note(PROMPT_VERSION)


def _tell_of_upgrade(hook: Hook) -> None:
    storage, settings = hook.context.storage, hook.context.settings
    prompt = Disclosure(storage.path, "prompt")
    if prompt.told() == PROMPT_VERSION:
        return
    has_history = storage.history.count(Filter(), 1)
    stored = prompt.told()  # again, since a parallel first call may have begun that history
    if stored == PROMPT_VERSION:
        return
    if not (stored or has_history):
        prompt.note(PROMPT_VERSION)  # a new user has had the disclosure from `compass install`
    elif hook.session.attended and hook.gate.failover.uses_model():
        news = "sends the model more than before"
        if not sendable(settings):
            news = "asks the model about every write"
        hook.notices.tell(
            f"Compass now {news}. What is sent: {what_is_sent(settings)} {_TO_SEND_LESS}"
        )
        prompt.note(PROMPT_VERSION)
    elif not stored:
        prompt.note(_FIRST_VERSION)
