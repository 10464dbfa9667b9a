"""Keeping the ledger: what happened in the session, as Compass saw it."""

from compass.base.text import printable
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
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.workspace import is_within

MAX_REMEMBERED = 2000  # files, tools and skills, each
_APPROVED_PLAN = "Implement the following plan:"  # how a plan arrives in a cleared context


def observe(scene: GuardRun) -> None:
    match scene.event.name:
        case "start":
            _start(scene)
        case "prompt":
            _prompt(scene)
        case "after":
            _after(scene)
        case "stop":
            with scene.editing() as ledger:
                # A plan still waits for its answer after a Stop hook has forced another reply.
                stands = scene.event.continuing and bool(ledger.plan_offered)
                ledger.plan_offered = stands or offers_plan(scene.event.text)


def observe_for(guard: Guard, scene: GuardRun) -> None:
    """What only this guard needs to remember."""
    if guard.rule.policy and scene.event.name == "after":
        mirror_response(guard, guard.rule.policy, scene)
    if scene.event.lines_read:
        note_read(guard, scene.event.lines_read, scene)
    if scene.event.name != "start":
        return
    if any(check.builtin == "clean" for check in guard.rule.checks):
        note_starting_status(scene)
    if watches_contents(guard) and scene.tally(guard).contents is None:
        contents = contents_of(guard, scene)
        with scene.editing() as ledger:
            ledger.tally(guard.id).contents = contents


def _start(scene: GuardRun) -> None:
    with scene.editing() as ledger:
        ledger.manifests.clear()
        if scene.event.context_lost:
            ledger.reads.pop(scene.event.agent_id, None)
    if not scene.dry_run:
        scene.store.prune(scene.context.settings.history.retention_days)
        archive_old_days(scene.context)


def _prompt(scene: GuardRun) -> None:
    text = scene.event.text
    answer = chat_answer(text)
    approves = not answer and _answers_a_plan(scene)
    with scene.editing() as ledger:
        if answer == "proceed" or text.startswith(_APPROVED_PLAN):
            ledger.plan = True
        if answer:
            return
        ledger.plan = ledger.plan or approves
        ledger.plan_offered = None
        ledger.prompts += 1
        _remember(ledger.skills, scene.event.skill)
        for tally in ledger.tallies.values():
            tally.holds = 0
            tally.done_this_turn.clear()


def _answers_a_plan(scene: GuardRun) -> bool:
    if not any(evidence.plan for _, evidence in scene.book.evidence):
        return False
    if scene.ledger.plan or not accepts_plan(scene.event.text):
        return False
    if scene.ledger.plan_offered is None:  # no Stop came, as after Esc or in a forked session
        return offers_plan(scene.event.recall_agent_text())
    return scene.ledger.plan_offered


def _after(scene: GuardRun) -> None:
    event = scene.event
    written = scene.real_paths if scene.written else ()
    work = [path for path in written if not _is_scratch(path, scene)]
    acts_elsewhere = any(not target.is_path for target in scene.shell_effect.targets)
    with scene.editing() as ledger:
        _remember(ledger.called, scene.tool)
        _remember(ledger.skills, event.skill)
        for path in written:
            _remember(ledger.changed, path)
        ledger.edits += bool(work)
        ledger.writes += bool(work or acts_elsewhere)
        ledger.other_calls += not written
        if event.plan_approved or (offers_plan(event.question) and accepts_plan(event.text)):
            ledger.plan = True
    _log_call(scene, ledger)


def _is_scratch(path: str, scene: GuardRun) -> bool:
    """Plans, memory and temporary files are not work that a guard should ask about."""
    workspace = scene.workspace
    if is_within(path, workspace.project) and workspace.project != workspace.home:
        return False
    if is_within(path, workspace.home) or is_within(path, workspace.folder_of(DEFAULT_AGENT)):
        return any(
            is_within(path, f"{workspace.folder_of(DEFAULT_AGENT)}/{n}")
            for n in ("plans", "projects")
        )
    return any(is_within(path, folder) for folder in workspace.temp_folders)


def _remember(items: list[str], item: str) -> None:
    if item and (item := printable(item)) not in items:
        items.append(item)
        del items[:-MAX_REMEMBERED]


def _log_call(scene: GuardRun, ledger: Ledger) -> None:
    call, sample = scene.event.call, scene.book.sample
    if call is None:
        return
    fields: dict[str, object] = {"tool": call.tool, "arguments": list(call.arguments)}
    if skill := scene.event.skill or next(reversed(ledger.skills), ""):
        fields["skill"] = skill
    for path in scene.written:
        scene.log("edit", **fields, path=path)
    if not scene.written and sample and ledger.other_calls % sample == 0:
        scene.log("call", **fields)
