"""From judged writes and the user's answers to recommended thresholds, and their file."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Literal

from compass.base.files import private_folder, write_atomically
from compass.base.text import counted
from compass.gate.skips import is_bare_choice
from compass.measure.cases import Label
from compass.measure.evaluation import Errors, Judged, Rate, Thresholds, is_scored
from compass.model.verdict import EARLIER_WRITE, Check
from compass.onlooker import project_key
from compass.store.history.search import Filter
from compass.store.history.table import History

FORMAT_VERSION = 1
CLEAR_MIN = 5
VAGUE_MIN = 3
REVIEWED_MIN = 10
# Beyond these, a gate holds writes that are very likely wanted, or passes likely objections.
CONFIDENCE_CHOICES = tuple(step / 100 for step in range(40, 80, 5))
STDDEV_CHOICES = tuple(step / 100 for step in range(10, 40, 5))
FLAG_CHOICES = tuple(step / 100 for step in range(70, 100, 5))
TOLERATED_FLAGS = 0.1  # of the good writes: a flag never interrupts, but too many go unread
SILENT_MISS_COST = 5  # in needless flags

Source = Literal["commits", "history"]

_MENU = "Which should I change?\n1. The internal API\n2. The public API\n3. The admin API"

# Model-labelled: what the agent said, and the reply.
BARE_CHOICES = tuple(
    (_MENU, reply)
    for reply in (
        "2",
        "1.",
        "#3",
        "option 2",
        "Option 1 please",
        "the first one",
        "The last",
        "1 and 3",
        "yes",
        "both",
        "all of them",
        "either",
        "go with 2",
        "let's do the second",
        "two",
    )
)
OTHER_REPLIES = (
    *(
        (_MENU, reply)
        for reply in (
            "no",
            "none",
            "neither",
            "not 2",
            "2?",
            "2, but keep the old names",
            "1 if the tests pass",
            "yes, only if nothing else uses it",
            "all except the public one",
            "the first, unless it breaks clients",
            "what is the difference between 1 and 2?",
            "first, explain the second one",
        )
    ),
    ("Done:\n1. Renamed the class\n2. Updated the tests", "2"),
    ("Shall I delete the old branch?", "yes"),
    ("How many retries should there be?", "3"),
)
CHECKS_MAX = 5000  # the newest

# A clarification leaves open whether the write was wanted.
_LABEL_OF_ANSWER: dict[str | None, Label] = {
    "proceed": "pass",
    "always": "pass",
    "never": "hold",
    "cancel": "hold",
    "redirect": "hold",
}


@dataclass(frozen=True, slots=True)
class Scores:
    """Those of one class of writes."""

    writes: int
    mean: float
    lowest: float
    highest: float
    noise_floor: float  # the mean standard deviation among one write's samples

    @classmethod
    def of(cls, judged: Sequence[Judged], expected: Label) -> "Scores | None":
        verdicts = [each.verdict for each in judged if each.expected == expected]
        scores = [verdict.score for verdict in verdicts if verdict.score is not None]
        if not scores:
            return None
        noise = fmean(verdict.stddev or 0.0 for verdict in verdicts)
        return cls(len(scores), round(fmean(scores), 4), min(scores), max(scores), round(noise, 4))


@dataclass(frozen=True, slots=True)
class Calibration:
    source: Source
    backends: list[str]
    clear: Scores | None  # the writes that should pass
    vague: Scores | None
    current: Thresholds
    errors_now: Errors
    recommended: Thresholds | None  # None where there is too little data
    errors_recommended: Errors | None
    shortage: str = ""  # what data is lacking

    @property
    def beyond_thresholds(self) -> str:
        """What even the recommended thresholds get wrong, if anything."""
        errors = self.errors_recommended
        if errors is None or not errors.false_holds.count + errors.misses.count:
            return ""
        left, causes = [], []
        if errors.false_holds.count and self.clear:
            left.append(counted(errors.false_holds.count, "false hold"))
            causes.append(f"wanted writes score as low as {self.clear.lowest:.2f}")
        if errors.misses.count and self.vague:
            left.append(counted(errors.misses.count, "missed write"))
            causes.append(f"unwanted writes score as high as {self.vague.highest:.2f}")
        return (
            f"No threshold from {CONFIDENCE_CHOICES[0]:.2f} to {CONFIDENCE_CHOICES[-1]:.2f} can "
            f"mend {' and '.join(left)} without doing more harm: {', and '.join(causes)}."
        )

    def fields(self) -> dict[str, object]:
        false_positives, false_negatives = reply_rule_errors()
        recommended = None
        if self.recommended and self.errors_recommended:
            recommended = asdict(self.recommended) | self.errors_recommended.fields()
        return {
            "version": FORMAT_VERSION,
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "source": self.source,
            "backends": self.backends,
            "clear": asdict(self.clear) if self.clear else None,
            "vague": asdict(self.vague) if self.vague else None,
            "current": asdict(self.current) | self.errors_now.fields(),
            "recommended": recommended,
            "too_little_data": self.shortage or None,
            "no_threshold_mends": self.beyond_thresholds or None,
            "reply_rule": {
                "false_positives": false_positives.fields(),
                "false_negatives": false_negatives.fields(),
            },
        }


def calibrate_on_commits(judged: Sequence[Judged], current: Thresholds) -> Calibration:
    calibration = _measured("commits", judged, current)
    clear, vague = calibration.errors_now.false_holds.total, calibration.errors_now.misses.total
    if calibration.clear is None or clear < CLEAR_MIN or vague < VAGUE_MIN:
        shortage = (
            f"{clear} clear and {counted(vague, 'vague write')} were scored, and it takes "
            f"{CLEAR_MIN} and {VAGUE_MIN}. They come from commits with a message and a text change."
        )
        return replace(calibration, shortage=shortage)
    # One more hold in a handful of commits would be a great many in a day's work.
    choices = [
        choice
        for choice in _choices(current)
        if Errors.of(judged, choice).false_holds.count <= calibration.errors_now.false_holds.count
    ]
    # Holding every clear write costs twice as much as missing every vague one. A clear write
    # that passes by less than the noise would be held on another day.
    best = _cheapest(choices, judged, current, clear / vague / 2, calibration.clear.noise_floor)
    clear_writes = [each for each in judged if each.expected == "pass"]
    best = _with_best_flag(best, [each for each in judged if each.expected != "pass"], clear_writes)
    return replace(calibration, recommended=best, errors_recommended=Errors.of(judged, best))


def calibrate_on_history(
    reviewed: Sequence[Judged], unremarked: Sequence[Judged], current: Thresholds
) -> Calibration:
    """Passes that drew no remark count as good, or a stricter threshold would seem to be free."""
    judged = [*reviewed, *unremarked]
    calibration = _measured("history", judged, current)
    if len(reviewed) < REVIEWED_MIN:
        shortage = (
            f"You have answered, marked or undone {counted(len(reviewed), 'scored check')} in this "
            f"project, and it takes {REVIEWED_MIN}. To add more at once, run "
            "`compass replay --save` and mark its results in the dashboard."
        )
        return replace(calibration, shortage=shortage)
    # A write that the user really stopped is worth two that they waved through.
    best = _cheapest(_choices(current), judged, current, miss_cost=2, margin=0)
    best = _with_best_flag(best, reviewed, unremarked)
    return replace(calibration, recommended=best, errors_recommended=Errors.of(judged, best))


def save_calibration(calibration: Calibration, storage: Path, project: str) -> Path:
    path = private_folder(private_folder(storage) / project_key(project)) / "calibration.json"
    write_atomically(path, json.dumps(calibration.fields(), indent=2) + "\n")
    return path


def _measured(source: Source, judged: Sequence[Judged], current: Thresholds) -> Calibration:
    scored = [each for each in judged if is_scored(each.verdict)]
    return Calibration(
        source=source,
        backends=sorted({each.verdict.backend for each in scored if each.verdict.backend}),
        clear=Scores.of(scored, "pass"),
        vague=Scores.of(scored, "hold"),
        current=current,
        errors_now=Errors.of(scored, current),
        recommended=None,
        errors_recommended=None,
    )


def _choices(current: Thresholds) -> list[Thresholds]:
    # Spreads from a few samples are too rough to justify holding more.
    stddevs = [each for each in STDDEV_CHOICES if each > current.stddev_threshold]
    return [
        Thresholds(confidence, stddev, current.flag_threshold)
        for confidence in (current.confidence_threshold, *CONFIDENCE_CHOICES)
        for stddev in (current.stddev_threshold, *stddevs)
    ]


def _cheapest(
    choices: Sequence[Thresholds],
    judged: Sequence[Judged],
    current: Thresholds,
    miss_cost: float,
    margin: float,
) -> Thresholds:
    """Of the thresholds whose errors cost least, those nearest to the current ones."""
    good = [each for each in judged if each.expected == "pass"]
    bad = [each for each in judged if each.expected == "hold"]

    def cost(choice: Thresholds) -> tuple[float, float, float]:
        wary = replace(choice, confidence_threshold=choice.confidence_threshold + margin)
        errors = sum(each.is_held(wary) for each in good)
        misses = sum(not each.is_held(choice) for each in bad)
        return (
            round(errors + miss_cost * misses, 6),
            choice.stddev_threshold - current.stddev_threshold,
            abs(choice.confidence_threshold - current.confidence_threshold),
        )

    return min(choices, key=cost)


def _with_best_flag(
    holding: Thresholds, reviewed: Sequence[Judged], presumed_good: Sequence[Judged]
) -> Thresholds:
    """Nobody has to answer a flag, so silence counts against flags only once there are too many."""

    def cost(choice: Thresholds) -> tuple[float, float]:
        errors, presumed = Errors.of(reviewed, choice), Errors.of(presumed_good, choice)
        excess = presumed.false_alarms.count - TOLERATED_FLAGS * presumed.false_alarms.total
        needless = errors.false_alarms.count + max(excess, 0)
        return (
            round(needless + SILENT_MISS_COST * errors.silent_misses.count, 6),
            abs(choice.flag_threshold - holding.flag_threshold),
        )

    return min((holding, *(replace(holding, flag_threshold=f) for f in FLAG_CHOICES)), key=cost)


def reply_rule_errors() -> tuple[Rate, Rate]:
    """Of the rule that spares the model after a bare choice: false positives, and negatives."""
    return (
        Rate.of(is_bare_choice(*exchange) for exchange in OTHER_REPLIES),
        Rate.of(not is_bare_choice(*exchange) for exchange in BARE_CHOICES),
    )


@dataclass(frozen=True, slots=True)
class Opinions:
    reviewed: list[Judged]
    unremarked: list[Judged]  # live checks that went through, and were never marked or undone
    unwanted_after_reply: Rate  # of the writes for which the reply rule spared the model


def opinions_in(history: History, project: str) -> Opinions:
    labelled = _labelled(history, project)
    unremarked = [
        Judged("pass", record.verdict)
        for record in islice(history.all(Filter("live", project=project)), CHECKS_MAX)
        if _went_through(record) and _call_of(record) not in labelled
    ]
    return Opinions(
        reviewed=_scored_among(labelled.values()),
        unremarked=_scored_among(unremarked),
        unwanted_after_reply=Rate.of(
            each.expected == "hold"
            for each in (*labelled.values(), *unremarked)
            if each.verdict.spared == "reply_to_question_pattern"
        ),
    )


def _labelled(history: History, project: str) -> dict[tuple[str, str], Judged]:
    # One call can be in both. The live check, with the user's real answer, comes last and wins.
    sources = Filter("replay", project=project), Filter("live", project=project)
    reviewed = [
        _as_judged(record, history)
        for source in sources
        for record in history.reviewed(source, CHECKS_MAX)
    ]
    blamed = _likeliest_causes(record for record in reviewed if record.undone)
    labels = ((record, _label_of(record, record.id in blamed)) for record in reviewed)
    return {_call_of(record): Judged(label, record.verdict) for record, label in labels if label}


def _went_through(record: Check) -> bool:
    return record.verdict.outcome != "hold" and not record.undone


def _scored_among(judged: Iterable[Judged]) -> list[Judged]:
    return [each for each in judged if is_scored(each.verdict)]


def _as_judged(record: Check, history: History) -> Check:
    """The answer to a hold for an earlier write is about that write, which has the score."""
    if record.verdict.reason != EARLIER_WRITE:
        return record
    objected_to = Filter(session=record.session_id, outcome="hold", flagged=True)
    for earlier in history.page(objected_to, before=record.id, limit=1):
        return replace(earlier, resolution=record.resolution, mark=earlier.mark or record.mark)
    return record


def _call_of(record: Check) -> tuple[str, str]:
    return record.session_id, record.tool_use_id or record.key


def _likeliest_causes(undone: Iterable[Check]) -> set[int]:
    """The lowest score of each turn. Undoing twenty writes doesn't say that all twenty were bad."""
    scored = (record for record in undone if is_scored(record.verdict))
    falling = sorted(scored, key=lambda record: record.verdict.score or 0.0, reverse=True)
    return set({record.turn: record.id for record in falling}.values())


def _label_of(record: Check, caused_undo: bool) -> Label | Literal["flag"] | None:
    """A mark is the user's view of the verdict. It outranks an undo, and that a hasty answer."""
    verdict, is_right = record.verdict, record.mark == "right"
    if record.mark is None:
        return "hold" if caused_undo else _LABEL_OF_ANSWER.get(record.resolution)
    if verdict.outcome == "hold":
        return "hold" if is_right else "pass"
    if verdict.flagged:
        return ("hold" if caused_undo else "flag") if is_right else "pass"
    return "pass" if is_right else "hold"
