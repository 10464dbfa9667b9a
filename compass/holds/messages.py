"""What the user, the agent and programs are told about a held write."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from compass.base.text import counted, head_and_tail, one_line
from compass.gate.afterwards import ALREADY_RAN
from compass.holds.lasting import offer
from compass.model.authors import CommandChanges
from compass.model.hold import EarlierWrite, Hold
from compass.model.impact import LOSING, to_user
from compass.model.remembered import NEVER, Lasting
from compass.model.verdict import Check, Verdict, reason_words, standing

PAUSED = "Compass is paused, so writes are not checked. `compass config set enabled true` resumes."
NOTHING_WAITS = "Compass has no write waiting for an answer in this session."
SCHEDULED = (
    "Compass took no answer from this message, because a scheduled task has the same text. "
    "Answer in the dashboard, or with `compass resolve`."
)
CANCELLED = "Compass: the user cancelled the write."
EARLIER_LINES = 3  # of an earlier write's diff
_BEYOND_FILES = ("leaves the machine", "changes a database", "rewrites git history")
_MOST_FACTS = 1  # the rules' further findings mostly say the same in other words
_MOST_MEASURED = 5  # of whose work it takes, and what it pushes
_CHANGED_LINE = re.compile(r"(?!--- |\+\+\+ )[+-]")
_MOST_REFUSALS = 8
_LOSS = re.compile(r"git (?:can't|can|may not be able to) restore")  # as Compass itself says it


def for_dialog(hold: Hold, hint: str = "") -> str:
    """The dialog shows about ten lines."""
    lines = [_headline(hold), *circumstances(hold), figures(hold), hint]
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


def for_unseen_changes(changes: CommandChanges) -> str:
    return (
        f"Compass could not see what `{_short(changes.command, 60)}` changed, so that went "
        f"unchecked: {_short(changes.why_unknown).rstrip('.')}."
    )


def for_uncertain_breach(changes: CommandChanges, what: str, why: str) -> str:
    return (
        f"Compass can't tell whether `{_short(changes.command, 60)}` or someone else did this: "
        f"{_short(what)}. {_short(why, 400)} `compass diff {changes.turn}` shows it."
    )


def for_refusals(checks: Sequence[Check], holds: Sequence[Hold]) -> str:
    """The last line of a run that nobody watched. Empty if none of its calls was refused."""
    waiting = {hold.id: hold for hold in holds if hold.awaits_answer}
    lines = (
        _refusal(check, waiting.get(check.intervention_id or "")) for check in _refused(checks)
    )
    refused = list(dict.fromkeys(lines))
    if not refused:
        return ""
    count = counted(len(refused), "call")
    if len(refused) > _MOST_REFUSALS:
        refused[_MOST_REFUSALS:] = [f"and {len(refused) - _MOST_REFUSALS} more"]
    advice = "Answer with `compass resolve`." if waiting else "See `compass log`."
    return f"Compass refused {count}: {'; '.join(refused)}. {advice}"


def _refused(checks: Sequence[Check]) -> Iterator[Check]:
    """One for each hold, however often the agent tried again."""
    settled = {check.intervention_id for check in checks if _went_ahead(check)}
    for check in checks:
        is_settled = check.intervention_id is not None and check.intervention_id in settled
        if standing(check.verdict) == "hold" and not is_settled:
            settled.add(check.intervention_id)
            yield check


def _refusal(check: Check, waiting: Hold | None) -> str:
    if waiting:
        return f"{_short(waiting.what, 80)} (held as {waiting.id})"
    what = check.command or f"{check.operation} {check.target}"
    return f"{_short(what, 80)} ({reason_words(check.verdict.reason)})"


def _went_ahead(check: Check) -> bool:
    is_released = check.resolution in ("proceed", "clarify", "warned")
    return is_released or check.verdict.reason == "granted"


def for_refusal(verdict: Verdict) -> str:
    """By a never or a guard. No answer can lift it."""
    if verdict.reason != NEVER:
        return verdict.rationale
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
    most = max(len(_whose_work(hold)[:_MOST_MEASURED]), _MOST_FACTS)
    lines += (f"- {_short(fact, 240)}" for fact in new_facts(hold)[:most])
    return [*lines, *filter(None, [undo_line(hold)])]


def new_facts(hold: Hold) -> list[str]:
    """Those that the reason and the line about undo don't give. Whose work it takes comes first."""
    verdict, measured = hold.current_verdict, hold.impact.facts()
    said = [verdict.rationale, *(limit.text for limit in hold.broken_limits)]
    facts = [to_user(fact) for fact in _whose_work(hold) if fact not in verdict.rationale]
    for fact in verdict.facts:
        is_said = any(_says_again(fact, earlier) for earlier in (*said, *facts))
        if not is_said and fact not in (*measured, ALREADY_RAN):
            facts.append(fact)
    return facts


def _whose_work(hold: Hold) -> list[str]:
    """A sentence that names the user's lost files has said whose they are."""
    impact, verdict = replace(hold.impact, unsaved=()), hold.current_verdict
    if impact.intake and any(map(_LOSS.search, (verdict.rationale, *verdict.facts))):
        shares = (each for each in impact.intake.shares if each.session or each.verb not in LOSING)
        impact = replace(impact, intake=replace(impact.intake, shares=tuple(shares)))
    return impact.facts()


def _says_again(fact: str, earlier: str) -> bool:
    if fact in earlier or (earlier and earlier in fact) or fact.startswith("It is hard to undo"):
        return True
    return bool(_LOSS.search(fact) and _LOSS.search(earlier))


def undo_line(hold: Hold) -> str:
    """Whether undo could take the waiting write back. An earlier write has a line of its own."""
    if hold.unsaved:
        return f"Undo could not put back: {_short('; '.join(hold.unsaved), 240)}"
    if hold.undo == "all":
        return "" if hold.earlier else "`compass undo` could take it back."
    return _beyond_undo(hold) if hold.undo else ""


def _beyond_undo(hold: Hold) -> str:
    beyond = [phrase for phrase in hold.impact.consequences if phrase in _BEYOND_FILES]
    cause = f": it {_short(', and '.join(beyond[:2]))}" if beyond else ""
    subject = "the waiting call" if hold.earlier else "it"
    if hold.undo == "part":
        return f"Undo could take {subject} back only in part{cause}."
    return f"Undo could not take {subject} back{cause}."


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
        "earlier": hold.earlier and hold.earlier.model_dump(exclude={"score"}),
        "always": offer(hold, "always").words or None,
        "never": offer(hold, "never").words or None,
        "facts": new_facts(hold),
        "undo": hold.undo,
        "unsaved": hold.unsaved,
        "takes": hold.impact.intake and asdict(hold.impact.intake),
        "pushes": hold.impact.outgoing and asdict(hold.impact.outgoing),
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
    doubted_file = earlier.diff.partition("\ndiff --git ")[0]
    changed = [line for line in doubted_file.splitlines() if _CHANGED_LINE.match(line)]
    by = f", by `{_short(earlier.command, 80)}`" if earlier.command else ""
    lines = [f"It already ran: {_short(earlier.description)}{by}"]
    lines += (f"| {_short(line, 100)}" for line in changed[:EARLIER_LINES])
    if undo_id := earlier.undo_id:
        lines.append(
            f"`compass undo {undo_id}` takes it back, and `compass diff` with that id shows it."
        )
    return lines


def _short(text: str, limit: int = 160) -> str:
    return head_and_tail(one_line(text), limit)
