"""What the hooks tell the user and the agent about a held write."""

from compass.base.text import head_and_tail, one_line
from compass.model.hold import Hold
from compass.model.verdict import Verdict

PAUSED = "Compass is paused, so writes are not checked. `compass config set enabled true` resumes."
NOTHING_WAITS = "Compass has no write waiting for an answer in this session."
SCHEDULED = (
    "Compass took no answer from this message, because a scheduled task has the same text. "
    "Answer in the dashboard, or with `compass resolve`."
)
CANCELLED = "Compass: the user cancelled the write."


def for_dialog(hold: Hold) -> str:
    """The dialog shows about ten lines."""
    verdict = hold.current_verdict
    facts = [fact for fact in verdict.facts if fact != verdict.rationale][:2]
    lines = [_headline(hold), *_readings(verdict), *(f"- {_short(fact)}" for fact in facts)]
    return "\n".join([*lines, "Yes proceeds. No cancels. Tab on No lets you say what you meant."])


def for_denial(hold: Hold) -> str:
    """For a command, the user sees only the first line."""
    return "\n".join(
        [
            _headline(hold),
            *_readings(hold.current_verdict),
            "Nothing was written. Don't retry it or make the change another way. End your turn "
            "with these choices for the user:",
            "- proceed: they type `compass: proceed`",
            "- clarify: they say what they meant",
            "- cancel: they type `compass: cancel`",
            f"They can also answer it in the Compass dashboard, as {hold.id}.",
        ]
    )


def for_call_behind_dialog(hold: Hold) -> str:
    """Its dialog is still open, or has just had a No that no event has reported yet."""
    return (
        f"{_headline(hold)}\nNothing was written. The user was asked about an earlier call on the "
        "same target, and has not approved it. Follow their answer to that call."
    )


def for_warning(hold: Hold) -> str:
    return f"Compass doubts this write, and let it through: {_grounds(hold)}"


def for_agent(hold: Hold) -> str:
    """The answer, and all that the user typed. Empty while there is nothing to say."""
    call = f"{hold.call.tool} call on {_short(hold.target)}"
    if hold.status == "granted" and hold.claimed_by is None:
        outcome = f"The user approved the {call} that Compass held. Make the same call again."
    elif hold.resolution == "cancel":
        outcome = f"The user cancelled the {call}. Don't make that change by any means. Stop."
    elif hold.resolution == "redirect":
        outcome = f"The user refused the {call}. Nothing was written."
    elif hold.user_texts:
        outcome = f"The user clarified their request when Compass held the {call}."
    else:
        return ""
    return "\n".join([f"Compass: {outcome}", *(f"The user said: {t}" for t in hold.user_texts)])


def _headline(hold: Hold) -> str:
    if hold.current_verdict.reason == "guard":
        return hold.current_verdict.rationale  # it starts with "Compass guard"
    return f"Compass held this: {_grounds(hold)}"


def _readings(verdict: Verdict) -> list[str]:
    shown = [_short(reading, 100) for reading in verdict.readings[:3]]
    return [f"It could mean: {' / '.join(shown)}"] if len(shown) > 1 else []


def _grounds(hold: Hold) -> str:
    verdict = hold.current_verdict
    rationale = verdict.rationale if hold.guards else _short(verdict.rationale, 400)
    if verdict.reason == "sampler_error":
        rationale = f"the evaluator failed. {rationale}"
    return f"{rationale} [{_short(hold.target)}{_figures(hold, verdict)}]"


def _figures(hold: Hold, verdict: Verdict) -> str:
    if verdict.score is None or verdict.stddev is None:
        return ""
    if verdict.reason == "high_stddev":
        return f"; score {verdict.score:.2f}, spread {verdict.stddev:.2f} > {hold.stddev_threshold}"
    return f"; score {verdict.score:.2f} < {hold.confidence_threshold}, spread {verdict.stddev:.2f}"


def _short(text: str, limit: int = 160) -> str:
    return head_and_tail(one_line(text), limit)
