"""Putting labelled cases to the gate, and summing up how it did."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compass.config.schema import Settings
from compass.measure.cases import Case
from compass.measure.judges import Judge, has_failed
from compass.measure.outside import OutsideJudge
from compass.measure.staging import staged
from compass.measure.statistics import Errors, Judged, Rate, Thresholds
from compass.model.agent import Agent
from compass.model.verdict import Verdict

SWEEP = tuple(step / 100 for step in range(30, 95, 5))
FLAG_SWEEP = tuple(step / 100 for step in range(70, 100, 5))


@dataclass(frozen=True, slots=True)
class CaseResult:
    case: Case
    verdict: Verdict

    @property
    def judged(self) -> Judged:
        return Judged(self.case.expected, self.verdict)

    @property
    def is_right(self) -> bool:
        return self.judged.is_held() == (self.case.expected == "hold")


@dataclass(frozen=True, slots=True)
class EvalSummary:
    errors: Errors
    families: dict[str, Errors]
    sweep: dict[float, Errors]  # by confidence threshold
    flag_sweep: dict[float, Errors]
    pairs: Rate  # those with every case right
    judged_by: Counter[str]  # how many cases each evaluator, or else a rule, decided
    unscored: int  # left out of every figure


def judge_case(case: Case, judge: Judge, agent: Agent | None = None) -> Verdict:
    with staged(case, agent) as scene:
        gate = judge.gate(scene.workspace, judge.fresh_state("eval"))
        return gate.judge(scene.call, scene.conversation) or Verdict("pass", "not_gated")


def prompt_for(case: Case, judge: Judge, agent: Agent) -> str:
    """What a model would be sent. Empty where the gate decides without one."""
    return judge_case(case, judge.replaced_by(OutsideJudge({})), agent).sent


def _right_pairs(results: Sequence[CaseResult]) -> Rate:
    pairs = defaultdict(list)
    for result in results:
        pairs[result.case.pair].append(result.is_right)
    return Rate.of(all(halves) for pair, halves in pairs.items() if pair and len(halves) > 1)


def summarise(results: Sequence[CaseResult], settings: Settings) -> EvalSummary:
    scored = [result for result in results if not has_failed(result.verdict)]
    judged = [result.judged for result in scored]
    families = defaultdict(list)
    for result in scored:
        families[result.case.family].append(result.judged)
    current = Thresholds.of(settings)
    return EvalSummary(
        errors=Errors.of(judged),
        families={name: Errors.of(families[name]) for name in sorted(families)},
        sweep={
            threshold: Errors.of(judged, replace(current, confidence_threshold=threshold))
            for threshold in sorted({*SWEEP, settings.confidence_threshold})
        },
        flag_sweep={
            threshold: Errors.of(judged, replace(current, flag_threshold=threshold))
            for threshold in sorted({*FLAG_SWEEP, settings.flag_threshold})
        },
        pairs=_right_pairs(scored),
        judged_by=Counter(result.verdict.backend or "rule" for result in scored),
        unscored=len(results) - len(scored),
    )
