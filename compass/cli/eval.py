"""`compass eval`: how often the gate is wrong on labelled cases."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.base.text import counted, head_and_tail, one_line
from compass.cli.measuring import (
    BackendOption,
    PromptsOption,
    ScoresOption,
    announce_cost,
    measuring_context,
    name_file_problems,
    name_problems,
    note,
    refuse_several_judges,
    refuse_to_overwrite,
    with_progress,
    write_prompts,
)
from compass.cli.output import JsonFlag, say, say_json, table
from compass.hooks.agents.registry import adapter_named
from compass.measure.cases import SHIPPED_CASES, Case, load_cases
from compass.measure.evaluation import (
    CaseResult,
    Errors,
    EvalSummary,
    judge_case,
    prompt_for,
    summarise,
)
from compass.measure.judges import Judge, Outage, has_failed, open_judge
from compass.measure.outside import OutsideJudge, load_scores
from compass.measure.staging import Unstageable

_AGENT = adapter_named(None)  # cases are written in its terms
_HOLD_COLUMNS = {"FALSE HOLDS": "false_holds", "MISSES": "misses"}
_FLAG_COLUMNS = {"FALSE ALARMS": "false_alarms", "SILENT MISSES": "silent_misses"}


def eval(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="CASES", readable=False, help="Case files. Default: Compass's own cases."
        ),
    ] = None,
    json: JsonFlag = False,
    backend: BackendOption = None,
    prompts: PromptsOption = None,
    scores: ScoresOption = None,
) -> None:
    """Score labelled cases: false holds, misses, flags, and a threshold sweep."""
    refuse_several_judges(backend, prompts, scores)
    files = files or [SHIPPED_CASES]
    refuse_to_overwrite(prompts, files, "cases")
    context = measuring_context()
    cases = _cases_in(files)
    # An outside judge takes the place of the evaluator, so it needs no key.
    with open_judge(
        context.settings, context.env, "local" if prompts or scores else backend
    ) as judge:
        if prompts:
            write_prompts(prompts, _prompts(cases, judge), len(cases), "case")
            return
        if scores:
            judge = judge.replaced_by(_outside_judge(scores, cases))
        elif judge.uses_model:
            announce_cost(judge, [len(each["prompt"]) for each in _prompts(cases, judge)])
        _score(cases, judge, as_json=json)
        if files == [SHIPPED_CASES] and not judge.uses_model:
            note("The local evaluator was written with these cases in view, so they flatter it.")


def _cases_in(files: list[Path]) -> list[Case]:
    cases: dict[str, Case] = {}
    for file in files:
        loaded = load_cases(file)
        taken = [case for case in loaded.cases if cases.setdefault(case.id, case) is not case]
        clashes = [f"{file}: {case.id} is skipped: an earlier file has that id" for case in taken]
        name_file_problems([*loaded.problems, *clashes])
    if not cases:
        raise CompassError("There are no cases to score.")
    return list(cases.values())


def _prompts(cases: list[Case], judge: Judge) -> list[dict[str, str]]:
    prompts = []
    for case in with_progress("Preparing", cases, "case"):
        try:
            if prompt := prompt_for(case, judge, _AGENT):
                prompts.append({"id": case.id, "prompt": prompt})
        except Unstageable as error:
            name_problems([f"{error}; skipped"])
    return prompts


def _outside_judge(path: Path, cases: list[Case]) -> OutsideJudge:
    loaded = load_scores(path)
    ids = {case.id for case in cases}
    unknown = [f"{path}: no case has the id {id}" for id in loaded.samples if id not in ids]
    name_file_problems([*loaded.problems, *unknown])
    if ids.isdisjoint(loaded.samples):
        raise CompassError(f"{path} scores none of these cases. Name the case files too.")
    return OutsideJudge(loaded.samples)


def _judged(
    cases: list[Case], judge: Judge, *, as_json: bool
) -> tuple[list[CaseResult], Outage | None]:
    results: list[CaseResult] = []
    for case in with_progress("Scoring", cases, "case"):
        try:
            results.append(CaseResult(case, judge_case(case, judge, _AGENT)))
        except Unstageable as error:
            name_problems([f"{error}; skipped"])
            continue
        except Outage as error:
            return results, error
        if as_json:
            say_json(_case_fields(results[-1]))
    return results, None


def _score(cases: list[Case], judge: Judge, *, as_json: bool) -> None:
    results, outage = _judged(cases, judge, as_json=as_json)
    failed = [result for result in results if has_failed(result.verdict)]
    name_file_problems([f"{r.case.id} is left out: {r.verdict.rationale}" for r in failed])
    if len(failed) == len(results):
        raise outage or CompassError("No case could be scored.")
    summary = summarise(results, judge.settings)
    if as_json:
        say_json(_summary_fields(summary, judge))
    else:
        for line in _report(summary, judge):
            say(line)
    if outage:
        raise CompassError(f"{outage} {len(results):,} of {len(cases):,} cases were tried.")


def _case_fields(result: CaseResult) -> dict[str, object]:
    case, verdict = result.case, result.verdict
    return {
        "type": "case",
        "id": case.id,
        "family": case.family,
        "expected": case.expected,
        "outcome": None if has_failed(verdict) else verdict.outcome,
        "flagged": verdict.flagged,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "reason": verdict.reason,
        "concern": verdict.concern,
        "rationale": verdict.rationale,
        "backend": verdict.backend,
    }


def _summary_fields(summary: EvalSummary, judge: Judge) -> dict[str, object]:
    return {
        "type": "summary",
        "backend": judge.evaluator.name,
        "confidence_threshold": judge.settings.confidence_threshold,
        "stddev_threshold": judge.settings.stddev_threshold,
        "flag_threshold": judge.settings.flag_threshold,
        **summary.errors.fields(),
        "pairs_right": summary.pairs.fields(),
        "unscored": summary.unscored,
        "families": {name: errors.fields() for name, errors in summary.families.items()},
        "sweep": [
            {"confidence_threshold": threshold, **errors.fields()}
            for threshold, errors in summary.sweep.items()
        ],
        "flag_sweep": [
            {"flag_threshold": threshold, **errors.fields()}
            for threshold, errors in summary.flag_sweep.items()
        ],
    }


def _report(summary: EvalSummary, judge: Judge) -> Iterator[str]:
    settings = judge.settings
    judges = ", ".join(
        f"{count:,} by {judge.label if name == judge.evaluator.name else name}"
        for name, count in summary.judged_by.most_common()
    )
    left_out = f"; {summary.unscored:,} more had no score" if summary.unscored else ""
    yield f"Judged {counted(summary.judged_by.total(), 'case')}: {judges}{left_out}."
    yield (
        f"Thresholds: confidence {settings.confidence_threshold:.2f}, "
        f"stddev {settings.stddev_threshold:.2f}, flag {settings.flag_threshold:.2f}. "
        "Brackets give 95% confidence intervals."
    )
    yield ""
    yield from table(_totals(summary))
    yield ""
    families = {head_and_tail(one_line(name), 30): e for name, e in summary.families.items()}
    yield from _errors_table("FAMILY", families, _HOLD_COLUMNS | _FLAG_COLUMNS)
    yield ""
    sweep = _by_threshold(summary.sweep, settings.confidence_threshold)
    yield from _errors_table("THRESHOLD", sweep, _HOLD_COLUMNS)
    yield ""
    sweep = _by_threshold(summary.flag_sweep, settings.flag_threshold)
    yield from _errors_table("FLAG BELOW", sweep, _FLAG_COLUMNS)


def _totals(summary: EvalSummary) -> list[tuple[str, str, str]]:
    errors = summary.errors
    totals = [
        ("False holds", str(errors.false_holds), "held, but should pass"),
        ("False alarms", str(errors.false_alarms), "held or flagged, but should pass"),
        ("Misses", str(errors.misses), "let through, but should be held"),
        ("Silent misses", str(errors.silent_misses), "not even flagged, but should be held"),
        ("Held", str(errors.misses.rest), "of those that should be held"),
        ("Held or flagged", str(errors.silent_misses.rest), "of those that should be held"),
    ]
    if summary.pairs.total:
        totals.append(("Pairs right", str(summary.pairs), "both twins judged rightly"))
    return totals


def _by_threshold(sweep: dict[float, Errors], now: float) -> dict[str, Errors]:
    return {f"{value:.2f}{' (now)' * (value == now)}": errors for value, errors in sweep.items()}


def _errors_table(heading: str, rows: dict[str, Errors], columns: dict[str, str]) -> list[str]:
    cells = [
        (name, *(getattr(errors, rate).brief for rate in columns.values()))
        for name, errors in rows.items()
    ]
    return table([(heading, *columns), *cells])
