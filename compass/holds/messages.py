"""What the user, the agent and programs are told about a held write."""

from collections.abc import Sequence
from typing import Any

from compass.base.text import head_and_tail, one_line
from compass.holds.lasting import offer
from compass.model.hold import EarlierWrite, Hold
from compass.model.remembered import Lasting
from compass.model.verdict import Verdict

PAUSED = "Compass is paused, so writes are not checked. `compass config set enabled true` resumes."
NOTHING_WAITS = "Compass has no write waiting for an answer in this session."
SCHEDULED = (
    "Compass took no answer from this message, because a scheduled task has the same text. "
    "Answer in the dashboard, or with `compass resolve`."
)
CANCELLED = "Compass: the user cancelled the write."
EARLIER_LINES = 3  # of an earlier write's diff


def for_dialog(hold: Hold, hint: str = "") -> str:
    """The dialog shows about ten lines."""
    verdict = hold.current_verdict
    facts = [fact for fact in verdict.facts if fact != verdict.rationale][:2]
    lines = [
        _headline(hold),
        *circumstances(hold),
        *(f"- {_short(fact)}" for fact in facts),
        figures(hold),
        hint,
    ]
    return "\n".join(filter(None, lines))


def for_denial(hold: Hold) -> str:
    """For a command, the user sees only the first line."""
    lines = [
        _headline(hold),
        *circumstances(hold),
        figures(hold),
        "Nothing was written by this call. Don't retry it or make the change another way. "
        "End your turn with these choices for the user:",
        "- proceed: they type `compass: proceed`",
        "- clarify: they say what they meant",
        "- cancel: they type `compass: cancel`",
        f"They can also answer it in the Compass dashboard, as {hold.id}.",
    ]
    return "\n".join(filter(None, lines))


def for_call_behind_dialog(hold: Hold) -> str:
    """Its dialog is still open, or has just had a No that no event has reported yet."""
    return (
        f"{_headline(hold)}\nNothing was written. The user was asked about an earlier call on the "
        "same target, and has not approved it. Follow their answer to that call."
    )


def for_warning(hold: Hold) -> str:
    warning = f"Compass doubts this write, and let it through: {_grounds(hold)}"
    return "\n".join(filter(None, [warning, *_earlier_write(hold), figures(hold)]))


def for_objection(earlier: EarlierWrite, verdict: Verdict) -> str:
    """Where no later write has been held for it."""
    line = f"Compass doubts a write that already ran: {_short(earlier.description)}."
    undo = f"`compass undo {earlier.undo_id}` takes it back." if earlier.undo_id else ""
    return " ".join(filter(None, [line, _short(verdict.rationale, 400), undo]))


def ran_though_held(hold: Hold) -> str:
    return (
        f"Compass held a write, and {hold.agent_title} ran it anyway: {_short(hold.what)}. "
        "`compass undo` can put files back. Run `compass doctor` to check the hooks."
    )


def for_never(verdict: Verdict) -> str:
    return (
        f"Compass refused this: {_short(verdict.rationale, 400)}\n"
        "Nothing was written. Don't retry it or make the change another way. If the user wants it "
        "after all, they can drop that answer with `compass rules forget ID` in their own terminal."
    )


def for_agent(hold: Hold) -> str:
    """The answer, and all that the user typed. Empty while there is nothing to say."""
    call = f"{hold.call.tool} call ({_short(hold.what)})"
    if hold.state.name == "granted":
        outcome = f"The user approved the {call} that Compass held. Make the same call again."
    elif hold.resolution == "cancel":
        outcome = f"The user cancelled the {call}. Don't make that change by any means. Stop."
    elif hold.resolution == "redirect":
        outcome = f"The user refused the {call}. Nothing was written."
    elif hold.user_texts:
        outcome = f"The user clarified their request when Compass held the {call}."
    else:
        return ""
    lines = [f"Compass: {outcome}", *(f"The user said: {text}" for text in hold.user_texts)]
    if hold.earlier and not hold.releases:
        lines.append(
            f"Their answer is about your earlier write: {_short(hold.earlier.description)}."
        )
    return "\n".join(lines)


def suggestion(hold: Hold) -> str:
    """Empty unless this hold's Proceed was the second on its kind of act."""
    if not hold.state.suggests_always or hold.state.remembered:
        return ""
    words = _short(offer(hold, "always").words, 300)
    return (
        f"You have allowed this twice. To always {words} in this project, "
        f"run `compass resolve {hold.id} always`."
    )


def not_in_chat(answer: Lasting, holds: Sequence[Hold]) -> str:
    """An agent can start another with any prompt, so the chat gives no answer that lasts."""
    lines = [f"Compass takes {answer} only in the dashboard or in your own terminal."]
    for hold in holds:
        offered = offer(hold, answer)
        how = f"`compass resolve {hold.id} {answer}` means: {answer} {_short(offered.words, 300)}."
        lines.append(how if offered.kinds else offered.why_not)
    return "\n".join(lines)


def why(hold: Hold) -> str:
    verdict = hold.current_verdict
    rationale = verdict.rationale if hold.guards else _short(verdict.rationale, 400)
    if verdict.reason == "sampler_error":
        return f"the evaluator failed. {rationale}"
    return f"an earlier write is in doubt. {rationale}" if hold.earlier else rationale


def circumstances(hold: Hold) -> list[str]:
    """What else the user needs in order to answer, a line each."""
    lines = _earlier_write(hold)
    if hold.question:
        lines.append(f'You said "{_short(hold.reply)}" to: {_short(hold.question, 240)}')
    for limit in hold.broken_limits[:2]:
        if one_line(limit.text)[:30] not in one_line(hold.current_verdict.rationale):
            source = hold.workspace.shorten(limit.source) or "the conversation"
            lines.append(f'It may break a limit in {_short(source)}: "{_short(limit.text)}"')
    readings = [_short(reading, 100) for reading in hold.current_verdict.readings[:3]]
    if len(readings) > 1:
        lines.append(f"It could mean: {' / '.join(readings)}")
    if hold.unsaved:
        lines.append(f"Undo could not put back: {_short('; '.join(hold.unsaved), 240)}")
    return lines


def figures(hold: Hold) -> str:
    """Empty where nothing was measured."""
    verdict = hold.current_verdict
    if verdict.score is None or verdict.stddev is None:
        return ""
    score, spread = f"{verdict.score:.2f}", f"{verdict.stddev:.2f}"
    if verdict.reason == "high_stddev":
        return f"Compass's score {score}, spread {spread} > {hold.stddev_threshold}."
    return f"Compass's score {score} < {hold.confidence_threshold}, spread {spread}."


def fields_of(hold: Hold) -> dict[str, Any]:
    """As `compass pending --json` prints it, and as a notify command receives it."""
    verdict = hold.current_verdict
    return {
        "id": hold.id,
        "agent": hold.agent,
        "session_id": hold.session_id,
        "project": hold.workspace.project,
        "tool_name": hold.call.tool,
        "target": hold.target,
        "description": hold.what,
        "reason": verdict.reason,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "concern": verdict.concern,
        "rationale": verdict.rationale,
        "readings": verdict.readings,
        "earlier": hold.earlier and hold.earlier.model_dump(include={"key", "description", "diff"}),
        "always": offer(hold, "always").words or None,
        "never": offer(hold, "never").words or None,
    }


def _headline(hold: Hold) -> str:
    if hold.current_verdict.reason == "guard":
        return hold.current_verdict.rationale  # it starts with "Compass guard"
    return f"Compass held this: {_grounds(hold)}"


def _grounds(hold: Hold) -> str:
    return f"{why(hold)} [{'waiting: ' if hold.earlier else ''}{_short(hold.what)}]"


def _earlier_write(hold: Hold) -> list[str]:
    earlier = hold.earlier
    if earlier is None:
        return []
    changed = [line for line in earlier.diff.splitlines() if line.startswith(("+", "-"))]
    shown = [_short(line, 100) for line in changed[:EARLIER_LINES]]
    lines = [f"It already ran: {_short(earlier.description)}", *(f"| {line}" for line in shown)]
    if undo_id := earlier.undo_id:
        lines.append(
            f"`compass undo {undo_id}` takes it back, and `compass diff` with that id shows it."
        )
    return lines


def _short(text: str, limit: int = 160) -> str:
    return head_and_tail(one_line(text), limit)
