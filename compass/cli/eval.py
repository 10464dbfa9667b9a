"""`compass eval`: how often the gate is wrong on labelled cases."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.base.text import counted, head_and_tail, one_line
from compass.cli.measuring import (
    BackendOption,
    announce_cost,
    measuring_context,
    name_file_problems,
    name_problems,
    note,
    with_progress,
)
from compass.cli.output import JsonFlag, say, say_json, table
from compass.evaluators.prompt import RUBRIC
from compass.measure.cases import SHIPPED_CASES, Case, load_cases
from compass.measure.evaluation import (
    CaseResult,
    EvalSummary,
    OutsideJudge,
    judge_case,
    prompt_for,
    summarise,
)
from compass.measure.judges import Judge, Outage, has_failed, open_judge
from compass.measure.scores import load_scores
from compass.measure.staging import Unstageable
from compass.measure.statistics import Errors


def eval(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="CASES", readable=False, help="Case files. Default: Compass's own cases."
        ),
    ] = None,
    json: JsonFlag = False,
    backend: BackendOption = None,
    prompts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the prompts for a model here, and judge nothing."),
    ] = None,
    scores: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Measure another judge's scores for those prompts."),
    ] = None,
) -> None:
    """Score labelled cases: false holds, misses, and a threshold sweep."""
    if sum(option is not None for option in (backend, prompts, scores)) > 1:
        raise CompassError("Choose one of --backend, --prompts and --scores.")
    files = files or [SHIPPED_CASES]
    if prompts and prompts.exists() and any(f.exists() and f.samefile(prompts) for f in files):
        raise CompassError(f"--prompts would overwrite the cases in {prompts}.")
    context = measuring_context()
    cases = _cases_in(files)
    # An outside judge takes the place of the evaluator, so it needs no key.
    with open_judge(
        context.settings, context.env, "local" if prompts or scores else backend
    ) as judge:
        if prompts:
            _write_prompts(prompts, _prompts(cases, judge), len(cases))
            return
        if scores:
            judge = judge.replaced_by(_outside_judge(scores, cases))
        elif judge.uses_model:
            announce_cost(judge, len(_prompts(cases, judge)))
        _score(cases, judge, as_json=json)
        if files == [SHIPPED_CASES] and not judge.uses_model:
            note("The local evaluator was fitted on these cases, so the figures flatter it.")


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


def _prompts(cases: list[Case], judge: Judge) -> dict[str, str]:
    prompts = {}
    for case in with_progress("Preparing", cases, "case"):
        try:
            if prompt := prompt_for(case, judge):
                prompts[case.id] = prompt
        except Unstageable as error:
            name_problems([f"{error}; skipped"])
    return prompts


def _write_prompts(path: Path, prompts: dict[str, str], cases: int) -> None:
    rows = ({"id": id, "system": RUBRIC, "prompt": prompt} for id, prompt in prompts.items())
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    note(f"Wrote {counted(len(prompts), 'prompt')} to {path}.")
    if len(prompts) < cases:
        note(f"The gate asks no model about the other {counted(cases - len(prompts), 'case')}.")
    note('Give each a row such as {"id": "…", "score": 0.9}, and read them with --scores FILE.')


def _outside_judge(path: Path, cases: list[Case]) -> OutsideJudge:
    loaded = load_scores(path)
    ids = {case.id for case in cases}
    unknown = [f"{path}: no case has the id {id}" for id in loaded.samples if id not in ids]
    name_file_problems([*loaded.problems, *unknown])
    if ids.isdisjoint(loaded.samples):
        raise CompassError(f"{path} scores none of these cases. Name the case files too.")
    return OutsideJudge(loaded.samples)


def _score(cases: list[Case], judge: Judge, *, as_json: bool) -> None:
    results: list[CaseResult] = []
    outage = None
    for case in with_progress("Scoring", cases, "case"):
        try:
            results.append(CaseResult(case, judge_case(case, judge)))
        except Unstageable as error:
            name_problems([f"{error}; skipped"])
            continue
        except Outage as error:
            outage = error
            break
        if as_json:
            say_json(_case_fields(results[-1]))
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
        **summary.errors.fields(),
        "pairs_right": summary.pairs.fields(),
        "unscored": summary.unscored,
        "families": {name: errors.fields() for name, errors in summary.families.items()},
        "sweep": [
            {"confidence_threshold": threshold, **errors.fields()}
            for threshold, errors in summary.sweep.items()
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
        f"stddev {settings.stddev_threshold:.2f}. Brackets give 95% confidence intervals."
    )
    yield ""
    totals = [
        ("False holds", str(summary.errors.false_holds), "held, but should pass"),
        ("Misses", str(summary.errors.misses), "let through, but should be held"),
    ]
    if summary.pairs.total:
        totals.append(("Pairs right", str(summary.pairs), "both twins judged rightly"))
    yield from table(totals)
    yield ""
    yield from _errors_table(
        "FAMILY", [(head_and_tail(one_line(name), 30), e) for name, e in summary.families.items()]
    )
    yield ""
    yield from _errors_table(
        "THRESHOLD",
        [
            (f"{value:.2f}{' (now)' if value == settings.confidence_threshold else ''}", errors)
            for value, errors in summary.sweep.items()
        ],
    )


def _errors_table(heading: str, rows: list[tuple[str, Errors]]) -> list[str]:
    cells = [(name, errors.false_holds.brief, errors.misses.brief) for name, errors in rows]
    return table([(heading, "FALSE HOLDS", "MISSES"), *cells])
