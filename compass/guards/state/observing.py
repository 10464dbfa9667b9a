"""Keeping the ledger: what happened in the session, as Compass saw it."""

from compass.base.text import printable
from compass.effects.places import is_scratch
from compass.guards.builtins.clean import note_starting_status
from compass.guards.conditions import contents_of, watches_contents
from compass.guards.definition.rulebook import Guard
from compass.guards.kinds.planning import accepts_plan, offers_plan
from compass.guards.kinds.policy import mirror_response
from compass.guards.kinds.reading import note_read
from compass.guards.run import GuardRun
from compass.guards.state.ledger import Ledger
from compass.guards.state.log import archive_old_days
from compass.model.conversation import chat_answer

MAX_REMEMBERED = 2000  # files, tools and skills, each
_APPROVED_PLAN = "Implement the following plan:"  # how a plan arrives in a cleared context


def observe(run: GuardRun) -> None:
    match run.event.name:
        case "start":
            _start(run)
        case "prompt":
            _prompt(run)
        case "after":
            _after(run)
        case "stop":
            with run.editing() as ledger:
                # A plan still waits for its answer after a Stop hook has forced another reply.
                stands = run.event.continuing and bool(ledger.plan_offered)
                ledger.plan_offered = stands or offers_plan(run.event.text)
                if not run.event.background_work:
                    ledger.background_since = None
                elif ledger.background_since is None:
                    ledger.background_since = ledger.prompts


def observe_for(guard: Guard, run: GuardRun) -> None:
    """What only this guard needs to remember."""
    if guard.definition.policy and run.event.name == "after":
        mirror_response(guard, guard.definition.policy, run)
    if run.event.name == "after" and guard.definition.any:
        note_read(guard, run)
    if run.event.name != "start":
        return
    if any(check.builtin == "clean" for check in guard.definition.checks):
        note_starting_status(run)
    if watches_contents(guard) and run.tally(guard).contents is None:
        contents = contents_of(guard, run)
        with run.editing() as ledger:
            ledger.tally(guard.id).contents = contents


def _start(run: GuardRun) -> None:
    with run.editing() as ledger:
        ledger.manifests.clear()
        if run.event.context_lost:
            ledger.reads.pop(run.event.agent_id, None)
    if not run.dry_run:
        run.store.prune(run.context.settings.history.retention_days)
        archive_old_days(run.context)


def _prompt(run: GuardRun) -> None:
    text = run.event.text
    answer = chat_answer(text)
    approves = not answer and _answers_a_plan(run)
    with run.editing() as ledger:
        if answer == "proceed" or text.startswith(_APPROVED_PLAN):
            ledger.plan = True
        if answer:
            return
        ledger.plan = ledger.plan or approves
        ledger.plan_offered = None
        ledger.prompts += 1
        _remember(ledger.skills, run.event.skill)
        for tally in ledger.tallies.values():
            tally.holds = 0
            tally.done_this_turn.clear()


def _answers_a_plan(run: GuardRun) -> bool:
    if not any(requirement.plan for _, requirement in run.book.requirements):
        return False
    if run.ledger.plan or not accepts_plan(run.event.text):
        return False
    if run.ledger.plan_offered is None:  # no Stop came, as after Esc or in a forked session
        return offers_plan(run.event.recall_agent_text())
    return run.ledger.plan_offered


def _after(run: GuardRun) -> None:
    event = run.event
    written = run.real_paths if run.written else ()
    work = [path for path in written if not is_scratch(path, run.workspace)]
    acts_elsewhere = any(not target.is_path for target in run.shell_effect.targets)
    with run.editing() as ledger:
        for tool in run.tools:
            _remember(ledger.called, tool)
        _remember(ledger.skills, event.skill)
        for path in written:
            _remember(ledger.changed, path)
        ledger.edits += bool(work)
        ledger.writes += bool(work or acts_elsewhere)
        ledger.other_calls += not written
        if event.plan_approved or (offers_plan(event.question) and accepts_plan(event.text)):
            ledger.plan = True
    if written and len(ledger.changed) >= MAX_REMEMBERED:
        run.tell_of_limit(f"remember only the last {MAX_REMEMBERED:,} files that a session changed")
    _log_call(run, ledger)


def _remember(items: list[str], item: str) -> None:
    if item and (item := printable(item)) not in items:
        items.append(item)
        del items[:-MAX_REMEMBERED]


def _log_call(run: GuardRun, ledger: Ledger) -> None:
    call, sample = run.event.call, run.book.sample
    if call is None:
        return
    fields: dict[str, object] = {"tool": call.tool, "arguments": list(call.arguments)}
    if skill := run.event.skill or next(reversed(ledger.skills), ""):
        fields["skill"] = skill
    for path in run.written:
        run.log("edit", **fields, path=path)
    if not run.written and sample and ledger.other_calls % sample == 0:
        run.log("call", **fields)
