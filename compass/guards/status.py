"""Where each guard stands, for people. Looking runs no command and changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from compass.base.errors import CompassError
from compass.base.text import counted
from compass.context import Context
from compass.guards.definition.levels import Setting, level_of
from compass.guards.definition.loading import presets
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Condition, EventName
from compass.guards.definition.values import Counts
from compass.guards.event import Firing, GuardEvent
from compass.guards.kinds import queue
from compass.guards.kinds.check import last_report
from compass.guards.kinds.policy import mirror_of
from compass.guards.kinds.reading import manifest_of
from compass.guards.kinds.require import lacking
from compass.guards.kinds.results import CheckReport
from compass.guards.run import GuardRun
from compass.guards.state.store import GuardStore, store_of

RECENT_FIRINGS = 20
MOMENTS: dict[EventName, str] = {
    "start": "at the start",
    "prompt": "on a prompt",
    "before": "before a call",
    "after": "after a call",
    "stop": "before stopping",
    "manual": "in an audit",
}


@dataclass(frozen=True, slots=True)
class GuardStatus:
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
        run = GuardRun(GuardEvent("manual", session_id), context, copy=copy, hurried=True)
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
        if (
            requirement.read
            and not requirement.outputs
            and not manifest_of(guard, requirement, run).files
        ):
            reports = (run.book.guards.get(writer) for writer in run.ledger.reports)
            if not any(writer and writer.definition.report_to == guard.id for writer in reports):
                names = (source for globs in requirement.listed for source in globs.sources)
                return f"nothing to read in {', '.join(names)}"
    return ""


def _notes(guard: Guard, run: GuardRun) -> Iterator[str]:
    for requirement in guard.definition.any:
        if requirement.read:
            manifest = manifest_of(guard, requirement, run)
            for file in manifest.files:
                yield f"tier {manifest.tier}: {file.shown}, {counted(file.size, 'character')}"
            yield from (f"not required: {cause}" for cause in manifest.left_out)
    for condition in guard.definition.when:
        if condition.queue:
            yield f"{counted(len(queue.waiting(condition.queue, run)), 'line')} in the queue"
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
    parts = {
        "the tool is {}": condition.tool and condition.tool.sources,
        "edits reach {}": _counts(condition.edits),
        "prompts reach {}": _counts(condition.prompts),
        "the skill {} was used": condition.skill and condition.skill.phrases,
        "it says {}": condition.words and condition.words.phrases,
        "it matches {}": condition.regex and [condition.regex.source],
        "it runs {}": condition.command and condition.command.sources,
        "the path is {}": condition.path and condition.path.sources,
        "{} exists": condition.exists and condition.exists.sources,
        "{} is satisfied": condition.met and [condition.met],
        "{} has lines": condition.queue and [condition.queue],
        "{} changed": condition.changed and condition.changed.sources,
        "there is a new {}": condition.new_commit and ["commit"],
    }
    said = [form.format(" | ".join(values)) for form, values in parts.items() if values]
    return " and ".join(said) or "always"


def _counts(counts: Counts | None) -> list[str]:
    return [str(counts)] if isinstance(counts, int) else [str(count) for count in counts or ()]
