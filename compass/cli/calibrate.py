"""`compass calibrate`: thresholds that suit this project."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.base.git import repository_of
from compass.cli.measuring import (
    BackendOption,
    announce_cost,
    measuring_context,
    name_problems,
    note,
    with_progress,
)
from compass.cli.output import JsonFlag, figure, say, say_json, table
from compass.config.edit import save_setting
from compass.context import Context
from compass.gate.analysis import Analysis
from compass.measure.calibration import (
    Calibration,
    Scores,
    calibrate_on_commits,
    calibrate_on_history,
    opinions_in,
    reply_rule_errors,
    save_calibration,
)
from compass.measure.commits import probes_from_commits
from compass.measure.cost import usual_prompt_chars
from compass.measure.evaluation import Errors, Judged, Rate, Thresholds
from compass.measure.judges import BackendChoice, has_failed, open_judge

CLEAR_BY_DEFAULT = 10
VAGUE_BY_DEFAULT = 5
_OTHER_REMEDIES = "Answer a hold that repeats with always, and state limits in your house rules."
_MODEL_REMEDY = " A model reads more than the local evaluator can: see `evaluator.backend`."


def _count(kind: str, default: int) -> object:
    help = f"How many {kind} writes to build. Default: {default}."
    return typer.Option(min=0, max=200, metavar="N", help=help)


def calibrate(
    from_history: Annotated[
        bool, typer.Option("--from-history", help="Learn from your answers, marks and undos.")
    ] = False,
    apply: Annotated[
        bool, typer.Option("--apply", help="Save the recommendation in the project's settings.")
    ] = False,
    clear: Annotated[int | None, _count("clear", CLEAR_BY_DEFAULT)] = None,
    vague: Annotated[int | None, _count("vague", VAGUE_BY_DEFAULT)] = None,
    backend: BackendOption = None,
    json: JsonFlag = False,
) -> None:
    """Recommend thresholds, from this project's commits or from your answers."""
    if from_history and (clear, vague, backend) != (None, None, None):
        raise CompassError(
            "--from-history scores nothing anew: drop --clear, --vague and --backend."
        )
    context = measuring_context()
    project = context.workspace.project
    current = Thresholds.of(context.settings)
    after_reply = Rate(0, 0)
    if from_history:
        opinions = opinions_in(context.storage.history, project)
        calibration = calibrate_on_history(opinions.reviewed, opinions.unremarked, current)
        after_reply = opinions.unwanted_after_reply
    else:
        calibration = calibrate_on_commits(_judge_commits(context, backend, clear, vague), current)
    path = save_calibration(calibration, context.storage.path, project)
    if json:
        say_json(calibration.fields())
    show = note if json else say
    for line in _report(calibration, after_reply):
        show(line)
    show(f"The results are in {context.workspace.shorten(str(path))}.")
    for line in _apply(calibration, context) if apply else _offer(calibration):
        show(line)


def _judge_commits(
    context: Context, backend: BackendChoice | None, clear: int | None, vague: int | None
) -> list[Judged]:
    clear = CLEAR_BY_DEFAULT if clear is None else clear
    vague = VAGUE_BY_DEFAULT if vague is None else vague
    if repository_of(context.workspace.project) is None:
        name_problems([f"{context.workspace.project} is not in a git repository."])
        return []
    judged = []
    with open_judge(context.settings, context.env, backend) as judge:
        probes = probes_from_commits(judge, context.workspace, clear, vague)
        if probes and judge.uses_model:
            announce_cost(judge, [usual_prompt_chars((), judge.settings)] * len(probes))
        for probe in with_progress("Scoring", probes, "write"):
            gate = judge.gate(probe.write.workspace, judge.fresh_state("calibrate"))
            verdict = gate.judging.evaluate(Analysis(probe.write))
            if has_failed(verdict):
                name_problems([f"A write is left out: {verdict.rationale}"])
            else:
                judged.append(Judged(probe.expected, verdict))
    return judged


def _report(calibration: Calibration, after_reply: Rate) -> Iterator[str]:
    if calibration.clear or calibration.vague:
        yield from _figures(calibration)
    false_positives, false_negatives = reply_rule_errors()
    yield (
        f"Reply rule, on built-in replies: false positives {false_positives.brief}, "
        f"false negatives {false_negatives.brief}."
    )
    if after_reply.total:
        yield f"Writes that it spared the wait and you didn't want: {after_reply.brief}."
    yield ""
    yield _advice(calibration)
    if calibration.beyond_thresholds:
        yield calibration.beyond_thresholds
        yield _OTHER_REMEDIES + (_MODEL_REMEDY if calibration.backends == ["local"] else "")


def _figures(calibration: Calibration) -> Iterator[str]:
    from_commits = calibration.source == "commits"
    origin = "recent commits" if from_commits else "your answers, marks and undos"
    yield f"Writes from {origin}, scored by {' and '.join(calibration.backends)}."
    yield ""
    names = ("clear", "vague") if from_commits else ("wanted", "unwanted")
    yield from table(
        [
            ("CLASS", "WRITES", "MEAN SCORE", "RANGE", "NOISE FLOOR"),
            (names[0], *_score_cells(calibration.clear)),
            (names[1], *_score_cells(calibration.vague)),
        ]
    )
    yield ""
    compared = [("current", calibration.current, calibration.errors_now)]
    if calibration.recommended and calibration.errors_recommended:
        compared.append(("recommended", calibration.recommended, calibration.errors_recommended))
    rows = [_threshold_row(*each) for each in compared]
    yield from table([("THRESHOLDS", "CONFIDENCE", "STDDEV", "FALSE HOLDS", "MISSES"), *rows])
    yield ""
    rows = [_flag_row(*each) for each in compared]
    yield from table([("THRESHOLDS", "FLAG", "FALSE ALARMS", "SILENT MISSES"), *rows])
    yield "Brackets give 95% confidence intervals."
    yield ""


def _score_cells(scores: Scores | None) -> tuple[str, ...]:
    if scores is None:
        return "0", "-", "-", "-"
    span = f"{figure(scores.lowest)} to {figure(scores.highest)}"
    return f"{scores.writes:,}", figure(scores.mean), span, f"{scores.noise_floor:.3f}"


def _threshold_row(name: str, thresholds: Thresholds, errors: Errors) -> tuple[str, ...]:
    confidence, stddev = thresholds.confidence_threshold, thresholds.stddev_threshold
    return name, figure(confidence), figure(stddev), errors.false_holds.brief, errors.misses.brief


def _flag_row(name: str, thresholds: Thresholds, errors: Errors) -> tuple[str, ...]:
    flag = figure(thresholds.flag_threshold)
    return name, flag, errors.false_alarms.brief, errors.silent_misses.brief


def _advice(calibration: Calibration) -> str:
    if calibration.shortage:
        return f"Too little data to recommend thresholds. {calibration.shortage}"
    if changes := _changes(calibration):
        return "Recommended: " + ", ".join(f"{key} = {changes[key]:.2f}" for key in changes) + "."
    reason = "" if calibration.beyond_thresholds else " These writes give no reason to move them."
    return f"Recommended: keep the current thresholds.{reason}"


def _changes(calibration: Calibration) -> dict[str, float]:
    current = asdict(calibration.current)
    recommended = asdict(calibration.recommended or calibration.current)
    return {key: value for key, value in recommended.items() if value != current[key]}


def _offer(calibration: Calibration) -> Iterator[str]:
    if _changes(calibration):
        yield "No setting was changed. Add --apply to save the recommendation for this project."


def _apply(calibration: Calibration, context: Context) -> Iterator[str]:
    if calibration.shortage:
        raise CompassError("No setting was changed, because there is too little data.")
    for key, value in _changes(calibration).items():
        change = save_setting(context.env, context.workspace.project, key, value, "project")
        yield f"Saved {key} = {value:.2f} in {context.workspace.shorten(str(change.path))}."
        if change.overridden_by:
            yield f"It has no effect while {change.overridden_by} sets {key}."
