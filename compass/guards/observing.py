"""Keeping the ledger: what happened in the session, as Compass saw it."""

import os

from compass.conversation import chat_answer
from compass.guards.builtins.clean import note_starting_status
from compass.guards.conditions import contents_of, watches_contents
from compass.guards.ledger import Ledger
from compass.guards.log import archive_old_days, log
from compass.guards.planning import accepts_plan, offers_plan
from compass.guards.policy import mirror_response
from compass.guards.reading import listed_file_being_read, note_read
from compass.guards.scene import Scene
from compass.text import printable
from compass.workspace import is_within

MAX_REMEMBERED = 2000  # files, tools and skills, each
_APPROVED_PLAN = "Implement the following plan:"  # how a plan arrives in a cleared context


def observe(scene: Scene) -> None:
    match scene.event.name:
        case "start":
            _start(scene)
        case "prompt":
            _prompt(scene)
        case "after":
            _after(scene)
        case "stop":
            with scene.editing() as ledger:
                ledger.plan_offered = offers_plan(scene.event.text)


def _start(scene: Scene) -> None:
    guards = scene.book.guards.values()
    unseen = [g for g in guards if watches_contents(g) and scene.tally(g).contents is None]
    contents = {guard.id: contents_of(guard, scene) for guard in unseen}
    with scene.editing() as ledger:
        ledger.manifests.clear()
        if scene.event.context_lost:
            ledger.reads.pop(scene.event.agent_id, None)
        for guard_id, digest in contents.items():
            ledger.tally(guard_id).contents = digest
    if any(check.builtin == "clean" for guard in guards for check in guard.rule.checks):
        note_starting_status(scene)
    if not scene.dry_run:
        scene.store.prune(scene.context.settings.history.retention_days)
        archive_old_days(scene)


def _prompt(scene: Scene) -> None:
    text = scene.event.text
    answer = chat_answer(text)
    with scene.editing() as ledger:
        if answer == "proceed" or text.startswith(_APPROVED_PLAN):
            ledger.plan = True
        if answer:
            return
        ledger.plan = ledger.plan or (ledger.plan_offered and accepts_plan(text))
        ledger.plan_offered = False
        ledger.prompts += 1
        _remember(ledger.skills, scene.event.skill)
        for tally in ledger.tallies.values():
            tally.holds = 0
            tally.done_this_turn.clear()


def _after(scene: Scene) -> None:
    event = scene.event
    listed = listed_file_being_read(scene)
    written = [os.path.realpath(path) for path in scene.written]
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
        if listed and event.lines_read:
            note_read(listed, event.lines_read, event.agent_id, ledger)
    for guard in scene.book.guards.values():
        if guard.rule.policy:
            mirror_response(guard, guard.rule.policy, scene)
    _log_call(scene, ledger)


def _is_scratch(path: str, scene: Scene) -> bool:
    """Plans, memory and temporary files are not work that a guard should ask about."""
    workspace = scene.workspace
    if is_within(path, workspace.project) and workspace.project != workspace.home:
        return False
    if is_within(path, workspace.home) or is_within(path, workspace.claude_folder):
        return any(is_within(path, f"{workspace.claude_folder}/{n}") for n in ("plans", "projects"))
    return any(is_within(path, folder) for folder in workspace.temp_folders)


def _remember(items: list[str], item: str) -> None:
    if item and (item := printable(item)) not in items:
        items.append(item)
        del items[:-MAX_REMEMBERED]


def _log_call(scene: Scene, ledger: Ledger) -> None:
    call, sample = scene.event.call, scene.book.sample
    if call is None:
        return
    fields: dict[str, object] = {"tool": call.tool_name, "arguments": list(call.tool_input)}
    if skill := scene.event.skill or next(reversed(ledger.skills), ""):
        fields["skill"] = skill
    for path in scene.written:
        log(scene, "edit", fields | {"path": path})
    if not scene.written and sample and ledger.other_calls % sample == 0:
        log(scene, "call", fields)
