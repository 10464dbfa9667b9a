"""Keeping the ledger of a session, and what is said as one starts."""

import hashlib
import re

from compass.base.errors import CompassError
from compass.base.text import head_and_tail, printable
from compass.effects.places import is_scratch
from compass.guards.conditions import contents_of, watches_contents
from compass.guards.definition.rulebook import Guard, level_of
from compass.guards.definition.schema import Requirement
from compass.guards.kinds.require import manifest_of, newest_first, note_read
from compass.guards.kinds.validate import fetch_requests, mirror_response
from compass.guards.paths import read_text
from compass.guards.run import GuardRun
from compass.guards.store import Ledger, archive_old_days
from compass.model.conversation import AgentText, UserWords, chat_answer
from compass.model.event import AfterCall, CallResult, Prompted, Started, Stopped

_MAX_REMEMBERED = 2000  # tools, and skills
_APPROVED_PLAN = "Implement the following plan:"  # how a plan arrives in a cleared context

_STEP = re.compile(r"^[ \t>*#_]{0,8}(?:step )?([12])[.):]", re.IGNORECASE | re.MULTILINE)
_INVITES_AN_ANSWER = re.compile(
    r"\?|\b(plan|propos\w+|approv\w+|proceed|go ahead|confirm|say go)\b", re.IGNORECASE
)
_ASSENT = re.compile(
    r"\W{0,5}(y|yes|yep|yeah|ok|okay|sure|go|approved?|proceed|lgtm|no (problem|worries))\b",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\W{0,5}(no|nope|nah|none|not|never|don['’]?t|do not|stop|wait|hold|cancel|reject\w*)\b",
    re.IGNORECASE,
)

_CARRIED_CHARS = 3000
_NOTICES = 5


def observe(run: GuardRun) -> None:
    match run.event:
        case Started(context_lost=context_lost):
            _start(run, context_lost)
        case Prompted():
            _prompt(run)
        case AfterCall():
            _after(run)
        case Stopped(background_work=has_tasks):
            with run.editing() as ledger:
                # A plan still waits for its answer after a Stop hook has forced another reply.
                stands = run.is_continuing and bool(ledger.plan_offered)
                ledger.plan_offered = stands or _offers_plan(run.text)
                ledger.background = (ledger.background or "of this turn") if has_tasks else ""


def observe_for(guard: Guard, run: GuardRun) -> None:
    """What only this guard needs to remember."""
    if guard.definition.policy and run.moment == "after":
        mirror_response(guard, guard.definition.policy, run)
    if run.moment == "after" and guard.definition.any:
        note_read(guard, run)
    if run.moment != "start":
        return
    if watches_contents(guard) and run.tally(guard).contents is None:
        contents = contents_of(guard, run)
        with run.editing() as ledger:
            ledger.tally(guard.id).contents = contents


def _start(run: GuardRun, context_lost: bool) -> None:
    with run.editing() as ledger:
        ledger.manifests.clear()
        if context_lost:
            ledger.reads.pop(run.subagent, None)
    if not run.dry_run:
        run.store.prune(run.context.settings.history.retention_days)
        archive_old_days(run.context)


def _prompt(run: GuardRun) -> None:
    text = run.text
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
        _remember(ledger.skills, run.skill)
        if not run.mid_turn:
            _begin_turn(ledger)


def _begin_turn(ledger: Ledger) -> None:
    if ledger.background:
        ledger.background = "older"
    for tally in ledger.tallies.values():
        tally.holds = 0
        tally.done_this_turn.clear()


def _answers_a_plan(run: GuardRun) -> bool:
    if not any(requirement.plan for _, requirement in run.book.requirements):
        return False
    if run.ledger.plan or not _accepts_plan(run.text):
        return False
    if run.ledger.plan_offered is None:  # no Stop came, as after Esc or in a forked session
        return _offers_plan(_last_agent_text(run))
    return run.ledger.plan_offered


def _last_agent_text(run: GuardRun) -> str:
    if run.agent is None:
        return ""
    entries = run.agent.transcribed(run.event.session).conversation.entries
    # Text that a call followed was the agent thinking aloud, and waited for no answer.
    own = (entry for entry in reversed(entries) if not isinstance(entry, UserWords))
    return last.text if isinstance(last := next(own, None), AgentText) else ""


def _after(run: GuardRun) -> None:
    has_edited = bool(run.written) and not all(is_scratch(p, run.workspace) for p in run.real_paths)
    acts_elsewhere = any(not target.is_path for target in run.shell_effect.targets)
    with run.editing() as ledger:
        for tool in run.tools:
            _remember(ledger.called, tool)
        _remember(ledger.skills, run.skill)
        ledger.edits += has_edited
        ledger.writes += has_edited or acts_elsewhere
        ledger.other_calls += not run.written
        ledger.plan |= _approves_plan(run.result)
    _log_call(run, ledger)


def _approves_plan(result: CallResult) -> bool:
    return result.plan_approved or (_offers_plan(result.question) and _accepts_plan(result.answer))


def _remember(items: list[str], item: str) -> None:
    if item and (item := printable(item)) not in items:
        items.append(item)
        del items[:-_MAX_REMEMBERED]


def _log_call(run: GuardRun, ledger: Ledger) -> None:
    call, sample = run.call, run.book.sample
    if call is None:
        return
    fields: dict[str, object] = {"tool": call.tool, "arguments": list(call.arguments)}
    if skill := run.skill or next(reversed(ledger.skills), ""):
        fields["skill"] = skill
    for path in run.written:
        run.log("edit", **fields, path=path)
    if not run.written and sample and ledger.other_calls % sample == 0:
        run.log("call", **fields)


def _offers_plan(message: str) -> bool:
    """A numbered list that waits for an answer, unlike a list of what was done."""
    return len(set(_STEP.findall(message))) == 2 and _INVITES_AN_ANSWER.search(message) is not None


def _accepts_plan(reply: str) -> bool:
    reply = reply.strip()
    if _ASSENT.match(reply):
        return True
    return bool(reply) and not (_REFUSAL.match(reply) or reply.endswith("?"))


def brief(guard: Guard, run: GuardRun) -> None:
    for requirement in guard.definition.any:
        if requirement.read:
            for cause in manifest_of(guard, requirement, run).left_out:
                line = f"Compass guard {guard.id}: {cause}, so it is not required."
                run.for_agent.append(line)
                run.for_user.append(line)
        if requirement.carry_over:
            _carry_over(requirement, run)
    if guard.definition.policy:
        requests = fetch_requests(guard.definition.policy)
        run.for_agent += [f"Compass guard {guard.id}: {request}" for request in requests]


def _carry_over(requirement: Requirement, run: GuardRun) -> None:
    assert requirement.file
    for path in newest_first(requirement.file, run, session_id=None)[:1]:
        try:
            text = head_and_tail(read_text(path).strip(), _CARRIED_CHARS)
        except CompassError as error:
            text = str(error)
        name = run.workspace.shorten(path)
        run.for_agent.append(f"Compass: the latest notes are in {name}:\n{text}")


def announce(run: GuardRun) -> None:
    """Name the rules only. Each explains itself when it fires."""
    groups: dict[str, list[str]] = {"Enforced": [], "Advisory": []}
    for guard in run.book.guards.values():
        if guard.definition.announce:
            is_advice = (
                level_of(guard, run.context).level == "warn" or not guard.definition.can_enforce
            )
            groups["Advisory" if is_advice else "Enforced"].append(guard.id)
    if lines := [f"{name}: {', '.join(ids)}." for name, ids in groups.items() if ids]:
        run.for_agent.append(f"Compass guards in this session. {' '.join(lines)}")


def tell_of_idle_guards(run: GuardRun) -> None:
    """A guard that is silently off is worse than none, so say so, once for each state of things."""
    book = run.book
    notices = [f"Compass found a fault in a guard. {line}" for line in book.problems]
    notices += [f"Compass waits for `compass trust`. {line}" for line in book.withheld]
    if not notices:
        return
    digest = hashlib.sha256(ascii(notices).encode()).hexdigest()[:16]
    if run.ledger.notices_seen != digest:
        with run.editing() as ledger:
            ledger.notices_seen = digest
        if len(notices) > _NOTICES:
            notices[_NOTICES:] = ["`compass guards list` shows the rest."]
        run.for_user += notices
