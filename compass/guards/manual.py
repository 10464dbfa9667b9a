"""What the user asks of guards by hand: an audit, a dry run, a reset, and where each stands."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from compass.base.errors import CompassError
from compass.base.patterns import CommandPatterns, Regex, Tools, Words
from compass.base.text import counted, printable
from compass.context import Context
from compass.guards.conditions import queued_lines
from compass.guards.definition.loading import presets
from compass.guards.definition.rulebook import Guard, Setting, level_of
from compass.guards.definition.schema import Condition, EventName, Requirement
from compass.guards.engine import apply_guards, record
from compass.guards.kinds.check import last_report, run_checks
from compass.guards.kinds.notes import WARNED_OF
from compass.guards.kinds.require import lacking, listed_files, manifest_of
from compass.guards.kinds.validate import mirror_of
from compass.guards.paths import FileGlobs
from compass.guards.results import CheckReport, Firing, GuardOutcome, Outcome
from compass.guards.run import GuardRun, Rehearsal
from compass.guards.store import GuardStore, Ledger, store_of
from compass.model.call import Call
from compass.model.event import AfterCall, Agent, BeforeCall, Event, Session, Stopped
from compass.model.workspace import DEFAULT_AGENT

RECENT_FIRINGS = 20
MOMENTS: dict[EventName, str] = {
    "start": "at the start",
    "prompt": "on a prompt",
    "before": "before a call",
    "after": "after a call",
    "stop": "before stopping",
    "manual": "in an audit",
}
_CONDITIONS = {
    "tool": "the tool is {}",
    "edits": "edits reach {}",
    "prompts": "prompts reach {}",
    "skill": "the skill {} was used",
    "words": "it says {}",
    "regex": "it matches {}",
    "command": "it runs {}",
    "path": "the path is {}",
    "exists": "{} exists",
    "met": "{} is satisfied",
    "queue": "{} has lines",
    "changed": "{} changed",
    "new_commit": "there is a new commit",
}


def audit_scene(context: Context) -> GuardRun:
    return GuardRun(Event(session=Session(DEFAULT_AGENT, "")), context)


def audit_guard(guard: Guard, run: GuardRun) -> CheckReport:
    """Run its checks, whatever its conditions say."""
    report = run_checks(guard, run)
    lines = [result.heading for result in report.failures or report.results]
    outcome: Outcome = "failed" if report.failures else "passed"
    if lines:
        record(guard, level_of(guard, run.context).level, outcome, "; ".join(lines), run)
    return report


def dry_run(
    events: Sequence[Event], context: Context, only: Collection[str], agent: Agent | None = None
) -> Iterator[tuple[EventName, GuardOutcome]]:
    """What the guards would say. Checks run, and nothing that lasts is changed.

    Each event sees what those before it did. A refused call ends the run.
    """
    with store_of(context).copy(printable(events[0].session.id)) as copy:
        rehearsal = Rehearsal(copy)
        for event in events:
            run = GuardRun(event, context, agent=agent, rehearsal=rehearsal)
            outcome = apply_guards(run, only)
            yield run.moment, outcome
            if outcome.level == "block":
                return
            rehearsal.changed = list(run.just_changed)


def turn_with(call: Call) -> list[Event]:
    """The agent makes this one call, and stops."""
    session = Session(DEFAULT_AGENT, "dry-run", cwd=call.cwd)
    original = {"tool_name": call.tool, "tool_input": call.arguments}
    return [
        BeforeCall(session=session, call=call, original=original),
        AfterCall(session=session, call=call, original=original),
        Stopped(session=session),
    ]


def reset_guard(guard: Guard, store: GuardStore, sessions: Sequence[str]) -> None:
    with store.database.transaction():
        store.project_notes.forget(f"{guard.id}/")
        # Oldest first, so that the latest session stays the latest.
        for session_id in reversed(sessions):
            notes = store.session_notes(session_id)
            notes.forget(f"{guard.id}/")
            if any(check.builtin == "scatter" for check in guard.definition.checks):
                notes.forget(WARNED_OF)
            with store.editing(session_id) as ledger:
                _forget(guard, ledger)


def _forget(guard: Guard, ledger: Ledger) -> None:
    ledger.tallies.pop(guard.id, None)
    _forget_reading(guard, ledger)
    for requirement in guard.definition.any:
        if requirement.plan:
            ledger.plan = ledger.plan_offered = False
        if requirement.called:
            ledger.called = list(filterfalse(requirement.called.include, ledger.called))
    for condition in guard.definition.conditions:
        if condition.prompts:
            ledger.prompts = 0
        if condition.edits:
            ledger.edits = 0


def _forget_reading(guard: Guard, ledger: Ledger) -> None:
    ledger.reports.pop(guard.id, None)
    for key in [key for key in ledger.manifests if key.startswith(f"{guard.id}/")]:
        for file in ledger.manifests.pop(key).files:
            for reads in ledger.reads.values():
                reads.pop(file.path, None)


@dataclass(frozen=True, slots=True)
class GuardStatus:
    """Where a guard stands, for people. Looking runs no command and changes nothing."""

    guard: Guard
    setting: Setting
    waiting: tuple[str, ...]  # what would satisfy it in this session
    notes: tuple[str, ...]
    idle: str  # why it can't fire as it is set up
    report: CheckReport | None
    firings: tuple[Firing, ...]  # in any of the project's sessions, newest first

    @property
    def state(self) -> str:
        if self.idle:
            return f"idle: {self.idle}"
        if self.report and self.report.failures:
            return f"failing: {', '.join(result.name for result in self.report.failures)}"
        if self.waiting:
            more = f" (+{len(self.waiting) - 1})" if len(self.waiting) > 1 else ""
            return f"needs: {self.waiting[0]}{more}"
        return self._quiet_state()

    def _quiet_state(self) -> str:
        if self.guard.definition.kind == "check":
            return "passing" if self.report else "not run yet"
        if self.guard.definition.kind == "require":
            return "satisfied"
        holds = self.guard.definition.can_enforce or self.setting.level == "warn"
        return "watching" if holds else 'only advises: it is not on "before" or "stop"'


def how_to_begin() -> str:
    return (
        "No guards are on. Add a [guards.ID] table to .claude/compass.toml, or list any of these "
        f"under `presets`: {', '.join(presets())}."
    )


def statuses(context: Context, session_id: str) -> list[GuardStatus]:
    store = store_of(context)
    with store.copy(session_id) as copy:
        event = Event(session=Session(DEFAULT_AGENT, session_id))
        run = GuardRun(event, context, rehearsal=Rehearsal(copy), hurried=True)
        return [_status(guard, run, store) for guard in run.book.guards.values()]


def _status(guard: Guard, run: GuardRun, store: GuardStore) -> GuardStatus:
    try:
        waiting, notes = lacking(guard, run), list(_notes(guard, run))
        idle = _why_idle(guard, run)
    except (CompassError, OSError) as error:
        waiting, notes, idle = [], [], str(error)
    setting = level_of(guard, run.context)
    firings = tuple(store.firings(guard.id, RECENT_FIRINGS))
    report = last_report(guard, store)
    return GuardStatus(guard, setting, tuple(waiting), tuple(notes), idle, report, firings)


def _why_idle(guard: Guard, run: GuardRun) -> str:
    definition = guard.definition
    if definition.kind == "check" and not run.book.checks_of(guard):
        return "no checks are set"
    if definition.policy and not definition.policy.servers:
        return "no server is registered"
    for requirement in definition.any:
        if _has_nothing_to_read(guard, requirement, run):
            names = (source for globs in requirement.listed for source in globs.sources)
            return f"nothing to read in {', '.join(names)}"
    return ""


def _has_nothing_to_read(guard: Guard, requirement: Requirement, run: GuardRun) -> bool:
    if not requirement.read or requirement.outputs:
        return False
    return not listed_files(guard, requirement, run)


def _notes(guard: Guard, run: GuardRun) -> Iterator[str]:
    for requirement in guard.definition.any:
        if requirement.read:
            manifest = manifest_of(guard, requirement, run)
            for file in manifest.files:
                yield f"tier {manifest.tier}: {file.shown}, {counted(file.size, 'character')}"
            yield from (f"not required: {cause}" for cause in manifest.left_out)
    for condition in guard.definition.when:
        if condition.queue:
            yield f"{counted(len(queued_lines(condition.queue, run)), 'line')} in the queue"
    yield from _policies(guard, run)


def _policies(guard: Guard, run: GuardRun) -> Iterator[str]:
    for server in guard.definition.policy.servers if guard.definition.policy else ():
        if mirror := mirror_of(guard, server, run):
            needs = [*(f"{axis}:…" for axis in mirror.require_tags), *mirror.require_fields]
            yield f"{server}: at least {mirror.strictness}; needs {', '.join(needs) or 'no more'}"
        else:
            yield f"{server}: its policy has not been fetched yet"


def trigger_of(guard: Guard) -> str:
    definition = guard.definition
    text = ", ".join(MOMENTS[event] for event in definition.events)
    for word, conditions in (("when", definition.when), ("unless", definition.unless)):
        if conditions:
            text += f"; {word} {', or '.join(map(_in_words, conditions))}"
    return text + (f"; once a {definition.once}" if definition.once else "")


def _in_words(condition: Condition) -> str:
    values = ((form, _texts_of(getattr(condition, key))) for key, form in _CONDITIONS.items())
    return (
        " and ".join(form.format(" | ".join(texts)) for form, texts in values if texts) or "always"
    )


def _texts_of(value: object) -> Sequence[str]:
    """A key's value, as it was written."""
    match value:
        case None:
            return ()
        case Tools() | CommandPatterns() | FileGlobs():
            return value.sources
        case Words():
            return value.phrases
        case Regex():
            return [value.source]
        case tuple():
            return [str(count) for count in value]
    return [str(value)]
