"""`compass replay`: what the gate would have done in past sessions."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.text import counted, head_and_tail, one_line
from compass.cli.measuring import (
    announce_cost,
    measuring_context,
    name_problems,
    note,
    with_progress,
)
from compass.cli.output import JsonFlag, figure, say, say_json, table
from compass.context import Context
from compass.hooks.agents.claude.transcript.files import (
    SessionFiles,
    find_sessions,
    project_transcripts,
)
from compass.measure.judges import BackendChoice, Judge, Outage, open_judge
from compass.measure.replay import Replay, Replayed, ReplayTotals
from compass.measure.statistics import Rate
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.record import Record
from compass.store.history.table import History

_EXCERPT_CHARS = 160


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
        BackendChoice, typer.Option(case_sensitive=False, help="The evaluator.")
    ] = "local",
    save: Annotated[
        bool, typer.Option("--save", help="Keep the results, apart from live history.")
    ] = False,
) -> None:
    """Show what Compass would have held in past sessions."""
    context = measuring_context()
    sessions = _sessions_in(paths, context)
    totals, outage = ReplayTotals(), None
    checks: list[Record] = []
    with open_judge(context.settings, context.env, backend) as judge:
        if judge.uses_model:
            announce_cost(judge, _model_checks(sessions, judge))
        run = Replay(judge)
        try:
            for replayed in _replayed(sessions, run):
                totals.add(replayed)
                if save:
                    checks.append(replayed.as_check())
                if json:
                    say_json(_fields(replayed))
        except Outage as error:
            outage = error
    if not run.sessions and not totals.reasons:
        raise outage or CompassError("There is no session to replay.")
    if not json:
        for line in _holds(totals):
            say(line)
    show = note if json else say
    for line in _summary(totals, run, judge):
        show(line)
    if checks:
        History(context.storage.database).save_replay(checks)
        show(
            f"\nSaved {counted(len(checks), 'check')}. Browse and tune against them in the "
            "dashboard (`compass`), or list them with `compass log --replayed`."
        )
    if outage:
        raise outage


def _sessions_in(paths: list[Path] | None, context: Context) -> list[SessionFiles]:
    workspace = context.workspace
    folder = workspace.folder_of(DEFAULT_AGENT)
    paths = paths or project_transcripts(folder, workspace.project)
    if not paths:
        raise CompassError(
            f"Claude Code has no sessions of {workspace.project}. Name transcripts, or replay "
            f"every project's with `compass replay {workspace.shorten(folder)}"
            "/projects`."
        )
    problems: list[str] = []
    sessions = find_sessions(paths, problems)
    name_problems(problems)
    return sessions


def _model_checks(sessions: list[SessionFiles], judge: Judge) -> int:
    rehearsal = Replay(judge.locally())
    return sum(
        replayed.needs_model
        for files in with_progress("Counting the model calls in", sessions, "session")
        for replayed in rehearsal.session(files)
    )


def _replayed(sessions: list[SessionFiles], run: Replay) -> Iterator[Replayed]:
    for files in with_progress("Replaying", sessions, "session"):
        yield from run.session(files)
        name_problems(run.problems)
        run.problems.clear()


def _fields(replayed: Replayed) -> dict[str, object]:
    call, verdict = replayed.write.call, replayed.verdict
    return {
        "tool_use_id": call.id,
        "outcome": verdict.outcome,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "reason": verdict.reason,
        "concern": verdict.concern,
        "rationale": mask_secrets(verdict.rationale),
        "tool_name": call.tool,
        "target": mask_secrets(replayed.target),
        "session_id": replayed.session_id,
        "agent_id": call.subagent,
        "transcript": str(replayed.transcript),
    }


def _holds(totals: ReplayTotals) -> Iterator[str]:
    for check in totals.holds:
        verdict = check.verdict
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(check.at))
        yield (
            f"{when}  session {one_line(check.session_id):.8}  "
            f"{verdict.reason}  score {figure(verdict.score)}"
        )
        yield f"  You said:  {_excerpt(check.request) or '(nothing in this transcript)'}"
        yield f"  Held:      {_excerpt(f'{check.tool_name} {check.command or check.target}')}"
        yield f"  Why:       {_excerpt(verdict.rationale)}"
        yield ""


def _summary(totals: ReplayTotals, run: Replay, judge: Judge) -> Iterator[str]:
    writes, holds = totals.reasons.total(), len(totals.holds)
    yield (
        f"Replayed {counted(writes, 'write')} in {counted(run.sessions, 'session')} "
        f"with {judge.label}."
    )
    if run.repeated:
        yield f"Left out: {counted(run.repeated, 'write')} that a forked or copied session repeats."
    if totals.unscored:
        yield f"Left out: {counted(totals.unscored, 'write')} for which the model gave no answer."
    if not writes:
        return
    turns = Rate(len(totals.interrupted_turns), len(totals.turns))
    samples = judge.settings.evaluator.n
    calls = f"{totals.model_checks * samples:,} ({counted(totals.model_checks, 'check')}"
    calls += f" of {counted(samples, 'sample')})" + ("" if judge.uses_model else "; none was made")
    yield ""
    yield from table(
        [
            ("Holds", f"{holds:,}, or {100 * holds / writes:.1f} per 100 writes"),
            ("Turns interrupted", f"{turns.count:,} of the {turns.total:,} that write"),
            ("Model calls needed", calls),
        ]
    )
    yield ""
    reasons = sorted(totals.reasons.items(), key=lambda item: (item[0][0], -item[1]))
    yield from table(
        [("OUTCOME", "REASON", "WRITES"), *((*kind, f"{count:,}") for kind, count in reasons)]
    )


def _excerpt(text: str) -> str:
    return head_and_tail(one_line(mask_secrets(text)), _EXCERPT_CHARS)
