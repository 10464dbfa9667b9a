"""Where a hold stands, in a sign, a word and a sentence."""

from dataclasses import dataclass

from compass.model.hold import Answerer, Hold, Resolution, StateName


@dataclass(frozen=True, slots=True)
class HoldStatus:
    sign: str
    word: str  # for the queue; empty while the hold simply waits
    sentence: str
    style: str


_WAITING: dict[StateName, str] = {
    "asking": "{agent} is asking too. The first answer wins.",
    "waiting": "The agent is waiting for you.",
    "denied": "The agent was refused. Proceed lets its retry through.",
}
_PLACES: dict[Answerer, str] = {
    "dashboard": "in another dashboard",
    "cli": "with compass resolve",
    "chat": "in the chat",
    "dialog": "in {agent}'s dialog",
}
_ENDINGS: dict[Resolution | None, HoldStatus] = {
    "proceed": HoldStatus("✓", "proceeded", "Proceeded{place}.", "$text-success"),
    "clarify": HoldStatus("✓", "clarified", "Clarified{place}, and released.", "$text-success"),
    "redirect": HoldStatus("↪", "redirected", "Redirected{place}: “{text}”", "$text-primary"),
    "cancel": HoldStatus("✗", "cancelled", "Cancelled{place}. Nothing was written.", "$text-error"),
    "superseded": HoldStatus("·", "superseded", "Superseded by your next message.", "$text-muted"),
    "expired": HoldStatus("·", "expired", "Expired without an answer.", "$text-muted"),
    "warned": HoldStatus("!", "warned", "Went ahead with a warning.", "$text-warning"),
    None: HoldStatus("·", "gone", "Its file in the spool was removed or damaged.", "$text-muted"),
}


_SENT = "Sent {answer}{place}. {agent} has yet to confirm it."
_ON_ITS_WAY: dict[StateName, HoldStatus] = {
    "sent_to_dialog": HoldStatus("…", "sent", _SENT, ""),
    "sent_to_hook": HoldStatus("…", "sent", _SENT, ""),
    "running": HoldStatus("…", "sent", _SENT, ""),
    "granted": HoldStatus(
        "↻",
        "waiting for retry",
        "Released{place}, and waiting for retry. Tell the agent to go on.",
        "",
    ),
    "lapsed": HoldStatus(
        "·",
        "expired",
        "Released{place}, but that expired before the agent tried again.",
        "$text-muted",
    ),
}


def standing(hold: Hold, answered_here: bool, now: float) -> HoldStatus:
    if hold.awaits_answer:
        return _waiting(hold, now)
    state, ending = hold.state, _ENDINGS[hold.resolution]
    here = answered_here and state.answered_by == "dashboard"
    place = "" if here or state.answered_by is None else f" {_PLACES[state.answered_by]}"
    words = {
        "place": place.format(agent=hold.agent_title),
        "text": state.answer_text,
        "answer": state.resolution,
        "agent": hold.agent_title,
    }
    if state.overruled:
        said = ending.sentence.format(**words)
        sentence = f"Too late to {state.overruled}: the dialog was answered first. {said}"
        return HoldStatus("!", "overruled", sentence, "bold $text-warning")
    shown = _ON_ITS_WAY.get(state.name, ending)
    sentence = shown.sentence.format(**words)
    return HoldStatus(shown.sign, shown.word, sentence, shown.style or ending.style)


RECHECKING = HoldStatus("◌", "re-checking", "", "$text-primary")


def _waiting(hold: Hold, now: float) -> HoldStatus:
    if hold.is_out_of_reach(now):
        sentence = f"Only {hold.agent_title}'s dialog can answer now."
        return HoldStatus("▲", "in the dialog", sentence, "")
    if hold.state.rechecks:
        return HoldStatus("▲", "still held", "Still held after the re-check.", "$text-warning")
    sentence = _WAITING[hold.state.name].format(agent=hold.agent_title)
    return HoldStatus("▲", "", sentence, "$text-warning")


def seconds_left(hold: Hold, now: float) -> float | None:
    """Until the waiting hook gives up, or the grant lapses."""
    is_timed = hold.state.name in ("asking", "waiting", "granted")
    left = (hold.state.until or now) - now
    return left if is_timed and left > 0 else None
