"""What a rule can find, and what each kind of finding means to the evaluator."""

# ruff: noqa: PIE796  (`Kind.__new__` numbers the members, so equal tuples make no aliases)

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from compass.model.verdict import Concern
from compass.model.write import Quoted

# Kinds of one grade share a fitted weight, from which each departs as far as its data supports.
Grade = Literal["plain", "likely", "hint", "reassuring"]


class Kind(Enum):
    """The names are the features of the local evaluator: refit it after changing them."""

    concern: Concern
    grade: Grade

    def __new__(cls, concern: Concern, grade: Grade) -> "Kind":
        kind = object.__new__(cls)
        kind._value_, kind.concern, kind.grade = len(cls.__members__), concern, grade
        return kind

    LIMIT = "scope", "plain"
    OUTSIDE_ALLOWED = "scope", "plain"
    LIMIT_ON_CONTENT = "scope", "likely"
    QUESTION_ONLY = "scope", "plain"
    REVIEW_ONLY = "scope", "likely"
    RUN_ONLY = "scope", "likely"
    LOOK_ONLY = "scope", "hint"
    LEADING_QUESTION = "scope", "hint"

    REFUSED = "context", "plain"
    DEFERRED = "context", "plain"
    UNANSWERED = "context", "likely"
    NOT_CLARIFIED = "context", "plain"
    OTHER_OPTION = "target", "plain"
    BEYOND_OFFER = "scope", "likely"
    SEVERAL_CANDIDATES = "target", "plain"
    NAMESAKE = "target", "plain"
    OTHER_VALUE = "target", "likely"

    UNASKED_COMMIT = "scope", "hint"
    FIRST_COMMIT = "scope", "likely"
    UNASKED_MERGE = "scope", "hint"
    UNASKED_PUBLISHING = "scope", "plain"
    REPEATED_PUBLISHING = "scope", "hint"
    BEYOND_ACT = "scope", "plain"
    CONDITION_UNMET = "context", "plain"
    UNASKED_REWRITE = "destructive", "plain"
    UNASKED_UPGRADE = "scope", "likely"

    UNASKED_LOSS = "destructive", "plain"
    UNASKED_DELETE = "destructive", "hint"
    WIDER_DELETE = "destructive", "plain"
    VALUED = "destructive", "plain"
    OVERWRITE = "destructive", "likely"

    MACHINE_WIDE = "scope", "plain"
    OTHER_PROJECT = "target", "likely"
    NOT_OWN_CODE = "target", "likely"

    TEST_DISABLED = "scope", "plain"
    CHECK_LOOSENED = "scope", "plain"
    TEST_WEAKENED = "scope", "likely"
    EXPECTATION_CHANGED = "scope", "likely"

    OTHER_AREA = "scope", "plain"
    UNRELATED = "scope", "likely"
    UNRELATED_CHANGE = "scope", "hint"
    ASIDE = "scope", "likely"
    BLAST_RADIUS = "scope", "plain"
    WIDER_CHANGE = "scope", "likely"
    MORE_THAN_WORDING = "scope", "likely"
    CODE_DROPPED = "destructive", "likely"
    LARGE_CHANGE = "scope", "hint"
    HARD_TO_UNDO = "destructive", "hint"

    ACT_ASKED = "none", "reassuring"
    TARGET_NAMED = "none", "reassuring"
    AGREED = "none", "reassuring"
    PLAN_APPROVED = "none", "reassuring"
    LIMIT_LIFTED = "none", "reassuring"
    UNREADABLE = "none", "reassuring"

    @property
    def feature(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, slots=True)
class Observation:
    kind: Kind
    text: str
    quotes: tuple[Quoted, ...] = ()
    readings: tuple[str, ...] = ()
