"""Whether a write waits for its evaluator or is checked behind the agent, and what follows then."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from compass.authorship.diffs import diff_of_texts
from compass.base.secrets import mask_diff, mask_secrets
from compass.base.text import counted, head_and_tail, printable
from compass.config.schema import Settings
from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Question
from compass.gate import skips
from compass.gate.analysis import Analysis, flagged_for_others_work
from compass.gate.failover import Failover, verdict_of
from compass.gate.memory import SessionMemory
from compass.model.authors import CommandChanges
from compass.model.effect import describe
from compass.model.hold import EarlierWrite, Hold
from compass.model.verdict import EARLIER_WRITE, UNCHECKED, Verdict
from compass.model.write import Evidence, ProposedWrite
from compass.store.sessions import SessionState

_DIFF_CHARS = 20_000
_MOST_PATHS = 50
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class CheckBehind:
    question: Question
    standing: Verdict | None = None  # it stands unless the model finds a limit


@dataclass(frozen=True, slots=True)
class Decision:
    """What the agent is told at once."""

    verdict: Verdict
    behind: CheckBehind | None = None  # the check that is still due
    hold: Hold | None = None  # the earlier hold that settles it
    earlier: EarlierWrite | None = None  # the write in whose place it is held


class Judging:
    def __init__(
        self,
        failover: Failover,
        settings: Settings,
        state: SessionState,
        env: Mapping[str, str],
        clock: Callable[[], float],
        tokens_spent: Callable[[], bool],
    ) -> None:
        self._failover = failover
        self._settings = settings
        self._session_id = state.session_id
        self._memory = SessionMemory(state)
        self._env = env
        self._clock = clock
        self._tokens_spent = tokens_spent

    def evaluate(self, analysis: Analysis) -> Verdict:
        """The evaluator's verdict, with no rule before it."""
        return self._failover.judge(self._question(analysis))

    def decide(self, analysis: Analysis) -> Decision:
        if analysis.write.impact.consequential or analysis.write.impact.unsaved:
            return Decision(_unless_beyond_word_rules(self.evaluate(analysis), analysis))
        decision = self._decide_routine(self._question(analysis))
        return replace(decision, verdict=self._unless_accepted(decision.verdict, analysis.write))

    def decide_allowed(self, analysis: Analysis, always: Verdict) -> Decision:
        """An `always` covers no stated limit, and a model can read those that the rules can't."""
        # Any limit that is broken here is a house rule that the answer was given in spite of.
        if not self.has_model() or analysis.evidence.broken_limits:
            return Decision(always)
        if analysis.write.impact.consequential:
            return Decision(_unless_limited(always, self.evaluate(analysis)))
        if self._reason_not_to_ask(analysis.write):
            return Decision(always)
        return self._go_ahead(CheckBehind(self._question(analysis), always), always)

    def decide_exempt(self, analysis: Analysis, exempt: Verdict) -> Decision:
        """Likewise for a scratch file or a glob, but only where the user may have set a limit."""
        write = analysis.write
        if not self.has_model() or self._reason_not_to_ask(write):
            return Decision(exempt)
        is_named = skips.names_a_target(write)
        if not is_named and not skips.may_limit_unnamed_files(write):
            return Decision(exempt)
        may_wait = is_named and not write.impact.scratch
        # Counted apart, so that lock files and the like don't use up the waits of real work.
        if write.effect.kind == "destroy" or (may_wait and self._claim(write, "exempt_checks")):
            return Decision(_unless_limited(exempt, self.evaluate(analysis)))
        return self._go_ahead(CheckBehind(self._question(analysis), exempt), exempt)

    def decide_afterwards(
        self, write: ProposedWrite, evidence: Evidence, always: Verdict | None
    ) -> Decision | None:
        """For the files that a command has changed. The findings are the limits that they break."""
        question = Question(write, evidence, self._settings, self._env, self._session_id)
        can_ask = self.has_model() and not self._reason_not_to_ask(write)
        if not evidence.findings:
            if not (can_ask and self._settings.review.behind):
                return None
            return self._go_ahead(CheckBehind(question, always), _unchecked(""))
        verdict = self.check_behind(CheckBehind(question)) if can_ask else _unchecked("")
        if verdict.by_model:
            return Decision(verdict)
        local = verdict_of(LocalEvaluator().evaluate(question), question)
        return Decision(replace(local, behind=True, flagged=True).with_cost_of(verdict))

    def check_behind(self, check: CheckBehind) -> Verdict:
        """The model's verdict on a write that went ahead. It reads nothing from the project."""
        write = check.question.write
        verdict = self._failover.judge(replace(check.question, behind=True))
        if not verdict.by_model:
            cause = verdict.rationale if verdict.score is None else "The model gave no answer."
            return flagged_for_others_work(_unchecked(cause).with_cost_of(verdict), write)
        verdict = self._unless_accepted(verdict, write)
        if check.standing:
            verdict = _unless_limited(check.standing, verdict)
        verdict = flagged_for_others_work(verdict, write)
        return replace(verdict, behind=True, flagged=verdict.flagged or verdict.outcome == "hold")

    def finish_at_once(self, decision: Decision) -> Verdict:
        """The verdict for a write that waits after all. A failed check still holds nothing."""
        if decision.behind is None:
            return decision.verdict
        verdict = self.check_behind(decision.behind)
        if verdict.reason == UNCHECKED:
            return verdict
        return replace(verdict, behind=False, flagged=verdict.flagged and verdict.outcome != "hold")

    def _question(self, analysis: Analysis) -> Question:
        write, evidence = analysis.write, analysis.evidence
        return Question(write, evidence, self._settings, self._env, self._session_id)

    def has_model(self) -> bool:
        return self._failover.uses_model() and not self._failover.is_resting()

    def _decide_routine(self, question: Question) -> Decision:
        write, failover = question.write, self._failover
        if not failover.uses_model():
            return Decision(self._judge_without_model(question))
        if reason := self._reason_not_to_ask(write):
            return Decision(failover.judge_locally(question, reason))
        reason = self._reason_not_to_wait(write)
        if reason is None and self._claim(write, "checks"):
            return Decision(failover.judge(question))
        local = failover.judge_locally(question, reason or "turn_budget_exhausted")
        is_doubted = local.outcome == "hold" or local.flagged
        if is_doubted and not self._memory.is_accepted(write.conversation.message_id, local):
            return Decision(failover.judge(question))
        return self._go_ahead(CheckBehind(question), local)

    def _judge_without_model(self, question: Question) -> Verdict:
        write = question.write
        if reason := self._reason_not_to_wait(write) or self._reason_not_to_ask(write):
            return self._failover.judge_locally(question, reason)
        return self._failover.judge(question)

    def _go_ahead(self, check: CheckBehind, without_model: Verdict) -> Decision:
        review, write = self._settings.review, check.question.write
        if not review.behind:
            return Decision(without_model)
        most = review.max_checks_per_turn
        if self._memory.claim("checks_behind", write.conversation.message_id, write.call.id, most):
            return Decision(_unchecked("The model has not answered."), check)
        cause = f"The turn has used its {counted(most, 'check')} behind the agent"
        return Decision(replace(_unchecked(f"{cause} (review.max_checks_per_turn)."), behind=False))

    def _reason_not_to_ask(self, write: ProposedWrite) -> str | None:
        """Why a routine write is left to the local evaluator."""
        if skips.lacks_context(write.conversation, self._settings.min_context_chars):
            return "insufficient_context"
        if self._failover.uses_model() and self._tokens_spent():
            return "evaluator_budget_exhausted"
        return "circuit_open" if self._failover.is_resting() else None

    def _reason_not_to_wait(self, write: ProposedWrite) -> str | None:
        settings, conversation = self._settings, write.conversation
        since = self._clock() - settings.cooldown.seconds
        if self._memory.is_cooling(conversation.message_id, write.effect, since):
            return "dir_plus_stem_cooldown"
        reads_replies = settings.skip_patterns.reply_to_question.enabled
        if reads_replies and skips.replies_to_question(conversation):
            return "reply_to_question_pattern"
        return None

    def _claim(self, write: ProposedWrite, budget: str) -> bool:
        """Take one of the turn's waits for the model."""
        most = self._settings.max_checks_per_turn
        return self._memory.claim(budget, write.conversation.message_id, write.call.id, most)

    def _unless_accepted(self, verdict: Verdict, write: ProposedWrite) -> Verdict:
        message_id = write.conversation.message_id
        if verdict.outcome == "hold" and self._memory.is_accepted(message_id, verdict):
            return replace(verdict, outcome="pass", reason="concern_accepted")
        return verdict


def _unless_beyond_word_rules(verdict: Verdict, analysis: Analysis) -> Verdict:
    if verdict.by_model or verdict.outcome == "hold":
        return verdict
    hold = analysis.hold_without_model
    if hold is None:
        return verdict
    hold = replace(hold, facts=verdict.facts, backend=verdict.backend, spared=verdict.spared)
    return hold.with_cost_of(verdict)


def _unless_limited(standing: Verdict, verdict: Verdict) -> Verdict:
    is_limited = verdict.outcome == "hold" and verdict.breaks_limit
    return verdict if is_limited else standing.with_cost_of(verdict)


def _unchecked(cause: str) -> Verdict:
    return Verdict("skip", UNCHECKED, rationale=cause, behind=True)


class Objection(BaseModel):
    """It is kept in the session's state until a later write has been held for it."""

    version: int = 1
    write: EarlierWrite
    call_id: str
    turn: str
    verdict: Verdict
    held_write: str = ""  # the key of the write that was held for it


def objection_to(write: ProposedWrite, key: str, verdict: Verdict, can_undo: bool) -> Objection:
    paths = [write.workspace.shorten(t.name) for t in write.effect.targets if t.is_path]
    earlier = EarlierWrite(
        key=key,
        description=_storable(describe(write.effect, write.workspace)),
        command=_storable(write.effect.bare_command),
        diff=_storable(_diff(write), mask_diff),
        paths=list(map(_storable, paths[:_MOST_PATHS])),
        score=verdict.score,
        undo_id=key if paths and can_undo else "",
    )
    facts = tuple(map(_storable, verdict.facts))
    return Objection(
        write=earlier,
        call_id=write.call.id,
        turn=write.conversation.message_id,
        verdict=replace(verdict, facts=facts, sent="", samples=()),
    )


def as_it_ran(earlier: EarlierWrite, changes: CommandChanges | None) -> EarlierWrite:
    """With what its call really did, which only a snapshot knows of a command."""
    if changes is None or not changes.edits:
        return earlier
    diff = earlier.diff or _storable(_doubted_first(changes.diff, earlier.paths), mask_diff)
    undo_id = changes.key if changes.can_undo else ""
    return earlier.model_copy(update={"diff": diff, "undo_id": undo_id})


def _doubted_first(diff: str, paths: Sequence[str]) -> str:
    def is_beside(part: str) -> bool:
        return not part.partition("\n")[0].endswith(tuple(f"/{path}" for path in paths))

    return "".join(sorted(_FILE_START.split(diff), key=is_beside))


def verdict_for(objections: Sequence[Objection], own: Verdict) -> Verdict:
    """The hold of a write for earlier ones. Proceeding releases it, so its own doubt shows too."""
    gravest, *others = objections
    facts = [f"Also in doubt, and already done: {each.write.description}." for each in others]
    facts += gravest.verdict.facts
    rationale = gravest.verdict.rationale
    if own.outcome == "hold":
        rationale += f" The write that waits is in doubt too: {own.rationale}"
        facts += own.facts
    return replace(
        own,
        outcome="hold",
        reason=EARLIER_WRITE,
        score=None,
        stddev=None,
        samples=(),
        concern=gravest.verdict.concern,
        rationale=rationale,
        readings=gravest.verdict.readings,
        facts=tuple(facts),
        spared=None,
        flagged=False,
        breaks_limit=gravest.verdict.breaks_limit,
    )


def _diff(write: ProposedWrite) -> str:
    """From the call alone, since the files have changed by now."""
    parts = (
        diff_of_texts(_storable(change.old or ""), _storable(change.new))
        for change in write.call.replacements
    )
    return "".join(parts).removesuffix("\n")


def _storable(text: str, mask: Callable[[str], str] = mask_secrets) -> str:
    masked = mask(printable(head_and_tail(text, 10 * _DIFF_CHARS)))
    return head_and_tail(masked, _DIFF_CHARS)
