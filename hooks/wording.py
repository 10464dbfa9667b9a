"""What the hooks tell the user and the agent about a held write."""

from compass.gate.verdict import Verdict
from compass.interventions.item import Item
from compass.text import head_and_tail, one_line

PAUSED = "Compass is paused, so writes are not checked. `compass config set enabled true` resumes."
CANCELLED = "Compass: the user cancelled the write."


def for_dialog(item: Item) -> str:
    """The dialog shows about ten lines."""
    verdict = item.current_verdict
    facts = [fact for fact in verdict.facts if fact != verdict.rationale][:2]
    lines = [_headline(item), *(f"- {_short(fact)}" for fact in facts)]
    return "\n".join([*lines, "Yes proceeds. No cancels. Tab on No lets you say what you meant."])


def for_denial(item: Item) -> str:
    """For a command, the user sees only the first line."""
    readings = item.current_verdict.readings
    lines = [_headline(item)]
    if len(readings) > 1:
        lines.append("It could mean: " + " / ".join(map(_short, readings)))
    return "\n".join(
        [
            *lines,
            "Nothing was written. Don't retry it or make the change another way. Stop, and give "
            "the user these choices:",
            "- proceed: they type `compass: proceed`",
            "- clarify: they say what they meant",
            "- cancel: they type `compass: cancel`",
            f"They can also answer it in the Compass dashboard, as {item.id}.",
        ]
    )


def for_warning(item: Item) -> str:
    return f"Compass doubts this write, and let it through: {_grounds(item)}"


def for_agent(item: Item) -> str:
    """The answer, and all that the user typed. Empty while there is nothing to say."""
    call = f"{item.call.tool_name} call on {_short(item.target)}"
    if item.status == "granted" and item.claimed_by is None:
        outcome = f"The user approved the {call} that Compass held. Make the same call again."
    elif item.resolution == "cancel":
        outcome = f"The user cancelled the {call}. Don't make that change by any means. Stop."
    elif item.resolution == "redirect":
        outcome = f"The user refused the {call}. Nothing was written."
    elif item.user_texts:
        outcome = f"The user clarified their request when Compass held the {call}."
    else:
        return ""
    return "\n".join([f"Compass: {outcome}", *(f"The user said: {t}" for t in item.user_texts)])


def _headline(item: Item) -> str:
    if item.current_verdict.reason == "guard":
        return item.current_verdict.rationale  # it starts with "Compass guard"
    return f"Compass held this: {_grounds(item)}"


def _grounds(item: Item) -> str:
    verdict = item.current_verdict
    rationale = verdict.rationale if item.guards else _short(verdict.rationale, 400)
    if verdict.reason == "sampler_error":
        rationale = f"the evaluator failed. {rationale}"
    return f"{rationale} [{_short(item.target)}{_figures(item, verdict)}]"


def _figures(item: Item, verdict: Verdict) -> str:
    if verdict.score is None or verdict.stddev is None:
        return ""
    if verdict.reason == "high_stddev":
        return f"; score {verdict.score:.2f}, spread {verdict.stddev:.2f} > {item.stddev_threshold}"
    return f"; score {verdict.score:.2f} < {item.confidence_threshold}, spread {verdict.stddev:.2f}"


def _short(text: str, limit: int = 160) -> str:
    return head_and_tail(one_line(text), limit)
