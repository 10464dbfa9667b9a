"""What a rule can find, and how much each kind of finding may weigh."""

from typing import Literal, NamedTuple

from compass.base.text import one_line
from compass.model.verdict import Concern
from compass.model.write import Finding, StatedLimit

# At the default thresholds `plain` holds, `weak` flags, and a `hint` only lowers the score.
Strength = Literal["plain", "weak", "hint"]


class Kind(NamedTuple):
    strength: Strength
    concern: Concern


def _kinds(strength: Strength, **names: str) -> dict[str, Kind]:
    concerns: tuple[Concern, ...] = ("destructive", "scope", "target", "context")
    return {name: Kind(strength, c) for c in concerns for name in names.get(c, "").split()}


# Refit the local evaluator after changing these.
KINDS = {
    **_kinds(
        "plain",
        destructive="unasked_loss unasked_data_loss unasked_force shared_rewrite",
        scope="""limit default_branch unasked_publishing unasked_upgrade machine_wide question_only
            other_area blast_radius""",
        target="two_readings other_option",
        context="refused not_clarified",
    ),
    **_kinds(
        "weak",
        destructive="possible_loss wider_delete unasked_delete unasked_rewrite code_dropped",
        scope="""near_limit doubtful_publishing beyond_act first_commit outside_project
            after_question look_only unrelated aside extra_document new_dependency wider_change
            check_weakened expectation_changed not_own_code""",
        target="unclear_referent namesake off_answer",
        context="no_order unanswered",
    ),
    **_kinds(
        "hint",
        destructive="hard_to_undo",
        scope="habit first_change loosely_related",
        context="unreadable",
    ),
}


def found(
    kind: str,
    text: str,
    *,
    limit: StatedLimit | None = None,
    readings: tuple[str, ...] = (),
) -> Finding:
    readings = tuple(map(one_line, readings))
    return Finding(kind, one_line(text), limit, readings)
