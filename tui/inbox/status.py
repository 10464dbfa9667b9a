"""Where a hold stands, in a sign, a word and a sentence."""

from dataclasses import dataclass

from compass.model.hold import Answerer, Hold, Resolution, Route


@dataclass(frozen=True, slots=True)
class HoldStatus:
    sign: str
    word: str  # for the queue; empty while the hold simply waits
    sentence: str
    style: str


_WAITING: dict[Route, str] = {
    "dialog": "{agent} is asking too. The first answer wins.",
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


def standing(hold: Hold, answered_here: bool, now: float) -> HoldStatus:
    if hold.status == "pending":
        return _waiting(hold, now)
    ending = _ENDINGS[hold.resolution]
    here = answered_here and hold.answered_by == "dashboard"
    place = "" if here or hold.answered_by is None else f" {_PLACES[hold.answered_by]}"
    place = place.format(agent=hold.agent_title)
    said = ending.sentence.format(place=place, text=hold.answer_text)
    if hold.overruled:
        sentence = f"Too late to {hold.overruled}: the dialog was answered first. {said}"
        return HoldStatus("!", "overruled", sentence, "bold $text-warning")
    if hold.status == "answered" or (hold.status == "granted" and hold.claimed_by):
        sentence = f"Sent {hold.resolution}{place}. {hold.agent_title} has yet to confirm it."
        return HoldStatus("…", "sent", sentence, ending.style)
    if hold.status == "granted":
        sentence = f"Released{place}, and waiting for retry. Tell the agent to go on."
        return HoldStatus("↻", "waiting for retry", sentence, ending.style)
    if _was_never_retried(hold):
        sentence = f"Released{place}, but that expired before the agent tried again."
        return HoldStatus("·", "expired", sentence, "$text-muted")
    return HoldStatus(ending.sign, ending.word, said, ending.style)


def _was_never_retried(hold: Hold) -> bool:
    return hold.releases and hold.route == "denied" and hold.claimed_by is None


RECHECKING = HoldStatus("◌", "re-checking", "", "$text-primary")


def _waiting(hold: Hold, now: float) -> HoldStatus:
    if hold.is_out_of_reach(now):
        sentence = f"Only {hold.agent_title}'s dialog can answer now."
        return HoldStatus("▲", "in the dialog", sentence, "")
    if hold.rechecks:
        return HoldStatus("▲", "still held", "Still held after the re-check.", "$text-warning")
    return HoldStatus("▲", "", _WAITING[hold.route].format(agent=hold.agent_title), "$text-warning")


def seconds_left(hold: Hold, now: float) -> float | None:
    """Until the waiting hook gives up, or the grant lapses."""
    is_timed = hold.status == "granted" or (hold.awaits_answer and hold.route != "denied")
    left = (hold.wait_until or now) - now
    return left if is_timed and left > 0 else None


def rechecks_left(hold: Hold) -> int:
    return max(0, hold.rechecks_allowed - len(hold.rechecks))
