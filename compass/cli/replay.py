"""`compass replay`: what the gate would have done in past sessions."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.text import counted, head_and_tail, one_line
from compass.cli.measuring import (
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
from compass.cli.output import JsonFlag, figure, say, say_json, table
from compass.context import Context
from compass.evaluators.local import LocalEvaluator
from compass.hooks.agents.registry import ADAPTERS, adapter_named, with_all_agents
from compass.measure.cost import ModelUse, usual_prompt_chars
from compass.measure.judges import BackendChoice, Judge, Outage, has_failed, open_judge
from compass.measure.outside import OutsideJudge, load_scores
from compass.measure.past import Archive, PastSession, sessions_among
from compass.measure.replay import Replay, Replayed, ReplayTotals, prompt_id
from compass.model.effect import describe_name
from compass.model.verdict import Check, Verdict, standing, why
from compass.model.workspace import DEFAULT_AGENT
from compass.store.history.statistics import dollars

_EXCERPT_CHARS = 160
_NO_SESSION = "There is no session to replay."
_UNSCORED = Verdict("skip", "unscored", rationale="No score was given for it.")


def replay(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH",
            readable=False,
            help="Transcripts, or folders of them. Default: this project's sessions.",
        ),
    ] = None,
    json: JsonFlag = False,
    backend: Annotated[
        BackendChoice | None,
        typer.Option(case_sensitive=False, help="The evaluator. Default: local."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One agent's sessions. Default: every agent's."),
    ] = None,
    prompts: PromptsOption = None,
    scores: ScoresOption = None,
    flags: Annotated[
        bool, typer.Option("--flags", help="List the flagged writes too, not only the held ones.")
    ] = False,
    save: Annotated[
        bool, typer.Option("--save", help="Keep the results, apart from live history.")
    ] = False,
) -> None:
    """Show what Compass would have held and flagged in past sessions."""
    refuse_several_judges(backend, prompts, scores)
    if prompts and any((save, json, flags)):
        raise CompassError("--prompts judges nothing: drop --save, --json and --flags.")
    context = measuring_context()
    sessions = _sessions_in(paths, agent, context)
    transcripts = (path for session in sessions for path in session.paths)
    refuse_to_overwrite(prompts, transcripts, "transcript")
    outside = _outside_judge(scores) if scores else None
    with open_judge(context.settings, context.env, backend or "local") as judge:
        if prompts:
            _export_prompts(prompts, sessions, judge)
            return
        run = _announced_run(judge, outside, backend, sessions)
        totals, checks, outage = _run(sessions, run, as_json=json, keep=save)
    if outside:
        _name_unused_scores(outside, str(scores))
    _report(totals, run, _saving(checks, context), as_json=json, with_flags=flags)
    if outage:
        raise outage


def _announced_run(
    judge: Judge,
    outside: OutsideJudge | None,
    backend: BackendChoice | None,
    sessions: list[PastSession],
) -> Replay:
    if judge.uses_model:
        _refuse_another_agents_service(backend, sessions)
        announce_cost(judge, _prompt_sizes(sessions, judge))
    return Replay(judge.replaced_by(outside) if outside else judge)


def _report(
    totals: ReplayTotals, run: Replay, saving: Iterator[str], *, as_json: bool, with_flags: bool
) -> None:
    show = note if as_json else say
    listed = [] if as_json else [*totals.holds, *(totals.flags if with_flags else ())]
    for line in chain(_listing(listed), _summary(totals, run), saving):
        show(line)


def _saving(checks: list[Check], context: Context) -> Iterator[str]:
    if checks:
        context.storage.history.save_replay(checks)
        yield (
            f"\nSaved {counted(len(checks), 'check')}. Browse and tune against them in the "
            "dashboard (`compass`), or list them with `compass log --replayed`."
        )


def _run(
    sessions: list[PastSession], run: Replay, *, as_json: bool, keep: bool
) -> tuple[ReplayTotals, list[Check], Outage | None]:
    totals, checks, outage = ReplayTotals(), [], None
    try:
        for replayed in _replayed(sessions, run):
            totals.add(replayed)
            if keep and not has_failed(replayed.verdict):
                checks.append(replayed.as_check())
            if as_json:
                say_json(_fields(replayed, run.judge))
    except Outage as error:
        outage = error
    if not run.sessions and not totals.reasons:
        raise outage or CompassError(_NO_SESSION)
    return totals, checks, outage


def _outside_judge(path: Path) -> OutsideJudge:
    loaded = load_scores(path)
    name_file_problems(loaded.problems)
    return OutsideJudge(loaded.samples, prompt_id)


def _name_unused_scores(outside: OutsideJudge, file: str) -> None:
    name_file_problems([f"{file}: no prompt has the id {id}" for id in outside.unused])
    if len(outside.unused) == outside.offered:
        raise CompassError(f"{file} scores none of these writes. Name the same sessions.")


def _export_prompts(path: Path, sessions: list[PastSession], judge: Judge) -> None:
    run, rows, writes = Replay(judge.replaced_by(OutsideJudge({}))), [], 0
    for replayed in _replayed(sessions, run):
        writes += 1
        if replayed.verdict.sent:
            rows.append(
                {
                    "id": prompt_id(replayed.write),
                    "prompt": replayed.verdict.sent,
                    "tool_use_id": replayed.write.call.id,
                    "session_id": replayed.session_id,
                    "transcript": str(replayed.transcript),
                }
            )
    if not run.sessions:
        raise CompassError(_NO_SESSION)
    write_prompts(path, rows, writes, "write")


def _sessions_in(
    paths: list[Path] | None, agent: str | None, context: Context
) -> list[PastSession]:
    archives, workspace = _archives(agent), with_all_agents(context).workspace
    problems: list[str] = []
    if paths:
        sessions = sessions_among(paths, archives, problems)
    else:
        sessions = [
            session
            for archive in archives
            for session in sessions_among(archive.of_project(workspace), [archive], problems)
        ]
    name_problems(problems)
    if not paths and not sessions:
        whose = adapter_named(agent).title if agent else "No agent"
        folder = workspace.shorten(workspace.folder_of(DEFAULT_AGENT))
        raise CompassError(
            f"{whose} has {'no ' if agent else ''}sessions of {workspace.project}. Name "
            f"transcripts, or folders of them, as in `compass replay {folder}/projects`."
        )
    return sessions


def _archives(agent: str | None) -> Sequence[Archive]:
    """The default agent's comes first."""
    adapters = [adapter_named(agent)] if agent else ADAPTERS.values()
    archives = [archive for adapter in adapters if (archive := adapter.archive())]
    if not archives:
        raise CompassError(f"Compass can't read the past sessions of {adapter_named(agent).title}.")
    return archives


def _refuse_another_agents_service(backend: str | None, sessions: list[PastSession]) -> None:
    if backend == "auto" and any(session.agent != DEFAULT_AGENT for session in sessions):
        raise CompassError(
            "`auto` sends a session's words only to its own agent's service. Name the evaluator "
            f"with --backend, or add --agent {DEFAULT_AGENT}."
        )


def _prompt_sizes(sessions: list[PastSession], judge: Judge) -> list[int]:
    rehearsal = Replay(judge.replaced_by(LocalEvaluator()))
    return [
        usual_prompt_chars(replayed.write.conversation.instructions, judge.settings)
        for session in with_progress("Counting the model calls in", sessions, "session")
        for replayed in rehearsal.session(session)
        if replayed.with_model.waited or replayed.with_model.behind
    ]


def _replayed(sessions: list[PastSession], run: Replay) -> Iterator[Replayed]:
    for session in with_progress("Replaying", sessions, "session"):
        yield from run.session(session)
        name_problems(run.problems)
        run.problems.clear()


def _fields(replayed: Replayed, judge: Judge) -> dict[str, object]:
    call, verdict = replayed.write.call, replayed.verdict
    if has_failed(verdict) and judge.evaluator.name == OutsideJudge.name:
        verdict = _UNSCORED
    return {
        "id": prompt_id(replayed.write),
        "tool_use_id": call.id,
        "outcome": verdict.outcome,
        "flagged": verdict.flagged,
        "waited": replayed.with_model.waited,
        "behind": replayed.with_model.behind,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "reason": verdict.reason,
        "concern": verdict.concern,
        "rationale": mask_secrets(verdict.rationale),
        "tool_name": call.tool,
        "target": mask_secrets(replayed.target),
        "session_id": replayed.session_id,
        "agent": replayed.agent,
        "agent_id": call.subagent,
        "transcript": str(replayed.transcript),
    }


def _listing(checks: list[Check]) -> Iterator[str]:
    for check in checks:
        verdict = check.verdict
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(check.at))
        target = describe_name(check.target)
        label = "Held:   " if standing(verdict) == "hold" else "Flagged:"
        yield (
            f"{when}  session {one_line(check.session_id):.8}  "
            f"{why(verdict)}  score {figure(verdict.score)}"
        )
        yield f"  You said:  {_excerpt(check.request) or '(nothing in this transcript)'}"
        yield f"  {label}   {_excerpt(f'{check.tool_name} {check.command or target}')}"
        if verdict.rationale:  # a score file need not give one
            yield f"  Why:       {_excerpt(verdict.rationale)}"
        yield ""


def _summary(totals: ReplayTotals, run: Replay) -> Iterator[str]:
    writes, holds = totals.reasons.total(), len(totals.holds)
    yield (
        f"Replayed {counted(writes, 'write')} in {counted(run.sessions, 'session')} "
        f"with {run.judge.label}."
    )
    if run.repeated:
        yield f"Left out: {counted(run.repeated, 'write')} that a forked or copied session repeats."
    if totals.unscored:
        yield f"Left out as unscored: {counted(totals.unscored, 'write')} that got no score."
    if not writes:
        return
    turns = f"{len(totals.interrupted_turns):,} of the {len(totals.turns):,} that write"
    counts = {
        "Holds": holds,
        "Flags": len(totals.flags),
        "Held or flagged": holds + len(totals.flags),
    }
    rates = [
        (name, f"{n:,}, or {100 * n / writes:.1f} per 100 writes") for name, n in counts.items()
    ]
    yield ""
    yield from table([*rates, ("Turns interrupted", turns)])
    yield ""
    yield from _model_use(totals.model_use, run.judge)
    reasons = sorted(totals.reasons.items(), key=lambda item: (item[0][0], -item[1]))
    yield from table(
        [("OUTCOME", "REASON", "WRITES"), *((*kind, f"{count:,}") for kind, count in reasons)]
    )


def _model_use(use: ModelUse, judge: Judge) -> Iterator[str]:
    if not use.writes:
        return

    def share(count: int) -> str:
        return f"{count:,}, or {count / use.writes:.1%}"

    is_estimate = judge.evaluator.name in ("local", OutsideJudge.name)
    about = "about " if is_estimate else ""
    cost = dollars(use.cost(judge.settings.evaluator))
    yield f"Of the {counted(use.writes, 'write')} that are neither scratch nor skipped by a glob:"
    yield from table(
        [
            ("Reach the model", share(use.checks)),
            ("Wait for it", share(use.waited)),
            ("Checked behind", share(use.behind)),
            ("Requests", f"{about}{use.requests:,}, or {use.requests / use.writes:.2f} a write"),
            ("Cost", f"{about}{cost}{'; no request was made' if is_estimate else ''}"),
        ]
    )
    yield ""


def _excerpt(text: str) -> str:
    return head_and_tail(one_line(mask_secrets(text)), _EXCERPT_CHARS)
