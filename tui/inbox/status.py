"""Where a hold stands, in a sign, a word and a sentence."""

from dataclasses import dataclass

from compass.model.hold import Answerer, Hold, Resolution, Route


@dataclass(frozen=True, slots=True)
class Standing:
    sign: str
    word: str  # for the queue; empty while the hold simply waits
    sentence: str
    style: str


_WAITING: dict[Route, str] = {
    "dialog": "Claude Code is asking too. The first answer wins.",
    "waiting": "The agent is waiting for you.",
    "denied": "The agent was refused. Proceed lets its retry through.",
}
_PLACES: dict[Answerer, str] = {
    "dashboard": "in another dashboard",
    "cli": "with compass resolve",
    "chat": "in the chat",
    "dialog": "in Claude Code's dialog",
}
_ENDINGS: dict[Resolution | None, Standing] = {
    "proceed": Standing("✓", "proceeded", "Proceeded{place}.", "$text-success"),
    "clarify": Standing("✓", "clarified", "Clarified{place}, and released.", "$text-success"),
    "redirect": Standing("↪", "redirected", "Redirected{place}: “{text}”", "$text-primary"),
    "cancel": Standing("✗", "cancelled", "Cancelled{place}. Nothing was written.", "$text-error"),
    "superseded": Standing("·", "superseded", "Superseded by your next message.", "$text-muted"),
    "expired": Standing("·", "expired", "Expired without an answer.", "$text-muted"),
    "warned": Standing("!", "warned", "Went ahead with a warning.", "$text-warning"),
    None: Standing("·", "gone", "Its file in the spool was removed or damaged.", "$text-muted"),
}


def standing(hold: Hold, answered_here: bool, now: float) -> Standing:
    if hold.status == "pending":
        return _waiting(hold, now)
    ending = _ENDINGS[hold.resolution]
    here = answered_here and hold.answered_by == "dashboard"
    place = "" if here or hold.answered_by is None else f" {_PLACES[hold.answered_by]}"
    said = ending.sentence.format(place=place, text=hold.answer_text)
    if hold.overruled:
        sentence = f"Too late to {hold.overruled}: the dialog was answered first. {said}"
        return Standing("!", "overruled", sentence, "bold $text-warning")
    if hold.status == "answered" or (hold.status == "granted" and hold.claimed_by):
        sentence = f"Sent {hold.resolution}{place}. Claude Code has yet to confirm it."
        return Standing("…", "sent", sentence, ending.style)
    if hold.status == "granted":
        sentence = f"Released{place}, and waiting for retry. Tell the agent to go on."
        return Standing("↻", "waiting for retry", sentence, ending.style)
    if hold.releases and hold.route == "denied" and hold.claimed_by is None:
        sentence = f"Released{place}, but that expired before the agent tried again."
        return Standing("·", "expired", sentence, "$text-muted")
    return Standing(ending.sign, ending.word, said, ending.style)


RECHECKING = Standing("◌", "re-checking", "", "$text-primary")


def _waiting(hold: Hold, now: float) -> Standing:
    if hold.is_out_of_reach(now):
        return Standing("▲", "in the dialog", "Only Claude Code's dialog can answer now.", "")
    if hold.rechecks:
        return Standing("▲", "still held", "Still held after the re-check.", "$text-warning")
    return Standing("▲", "", _WAITING[hold.route], "$text-warning")


def seconds_left(hold: Hold, now: float) -> float | None:
    """Until the waiting hook gives up, or the grant lapses."""
    timed = hold.status == "granted" or (hold.awaits_answer and hold.route != "denied")
    return hold.wait_until - now if timed and hold.wait_until and hold.wait_until > now else None


def rechecks_left(hold: Hold) -> int:
    return max(0, hold.rechecks_allowed - len(hold.rechecks))
