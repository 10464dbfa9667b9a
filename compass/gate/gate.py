"""The gate: effect, self-protection, skip rules, evidence, evaluator, verdict."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from compass.base.text import counted
from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.effects.self_protection import tampering
from compass.evaluators.choice import candidates
from compass.evaluators.model import Evaluator, Question
from compass.evidence.gather import gather_evidence
from compass.gate import skips
from compass.gate.failover import Failover
from compass.gate.memory import SessionMemory
from compass.gate.remembered import Remembered
from compass.model.authors import ToldAuthors
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import Effect, Target
from compass.model.verdict import UNCHECKED, Verdict
from compass.model.workspace import Workspace
from compass.model.write import Evidence, ProposedWrite
from compass.store.sessions import SessionState

UNJUDGED = ("scratch", "skip_sentinel", "skip_glob")  # the reasons for which no evaluator is asked


@dataclass(frozen=True, slots=True)
class Screening:
    """A gated call's effect, and the hold that it earns whatever the user said."""

    effect: Effect
    hold: Verdict | None = None


@dataclass(frozen=True, slots=True)
class CheckBehind:
    question: Question
    always: Verdict | None = None  # it stands unless the model finds a limit


@dataclass(frozen=True, slots=True)
class Decision:
    """What the agent is told at once, and the check behind it, if one is due."""

    verdict: Verdict
    behind: CheckBehind | None = None


class Gate:
    """Judges one session's calls.

    `clock` is the time of the call, which in a replay is the transcript's. `evaluators` replaces
    those that the settings choose for `agent`. `tokens_spent` says whether the budget is gone.
    """

    def __init__(
        self,
        settings: Settings,
        workspace: Workspace,
        state: SessionState,
        session_id: str,
        env: Mapping[str, str],
        *,
        agent: str = "",
        clock: Callable[[], float] = time.time,
        evaluators: Sequence[Evaluator] | None = None,
        tokens_spent: Callable[[], bool] = lambda: False,
        evidence_of: Callable[[ProposedWrite], Evidence] = gather_evidence,
        remembered: Remembered | None = None,
    ) -> None:
        self._settings = settings
        self._workspace = workspace
        self._session_id = session_id
        self._env = env
        self._clock = clock
        self._tokens_spent = tokens_spent
        self._evidence_of = evidence_of
        self.remembered = remembered or Remembered()
        self._memory = SessionMemory(state)
        self.failover = Failover(
            lambda: evaluators or candidates(settings, env, workspace.project, agent),
            settings,
            state,
        )

    def judge(self, call: Call, conversation: Conversation) -> Verdict | None:
        """The whole decision, or None for a call that is not gated."""
        screening = self.screen(call)
        if screening is None:
            return None
        return screening.hold or self.decide(self.propose(call, screening.effect, conversation))

    def screen(self, call: Call) -> Screening | None:
        """The first step, and the only one that a read pays for."""
        effect = effect_of(call, self._workspace, self._settings)
        if effect.over_limit:
            return Screening(effect, Verdict("hold", "over_limit", rationale=effect.over_limit))
        if loosening := tampering(call, effect, self._workspace):
            if not effect.is_gated:
                targets = (Target("compass:controls", "opaque"),)
                effect = Effect("write", targets, "control Compass", effect.bare_command)
            hold = Verdict("hold", "self_protection", concern="scope", rationale=loosening)
            return Screening(effect, hold)
        return Screening(effect) if effect.is_gated else None

    def propose(self, call: Call, effect: Effect, conversation: Conversation) -> ProposedWrite:
        made = conversation.made_files.union(self._memory.made_files())
        if effect.kind == "destroy":
            made = made.difference(self._memory.rewritten_files())
        if made != conversation.made_files:
            conversation = replace(conversation, made_files=made)
        if (max_age := self._settings.transcript.transcript_max_age_seconds) is not None:
            conversation = conversation.without_agent_text_before(self._clock() - max_age)
        conversation = self.remembered.with_past_answers(conversation)
        impact = impact_of(effect, self._workspace, ToldAuthors(conversation.made_files))
        if impact.new_files and not impact.scratch:
            self._memory.expect_new_files(call.id, impact.new_files)
        if call.writes_whole_files and impact.loses_work:
            self._memory.note_rewrite([target.name for target in effect.targets])
        return ProposedWrite(call, effect, impact, conversation, self._workspace)

    def decide(self, write: ProposedWrite) -> Verdict:
        """The verdict that the write ends with, for callers that have no agent to keep waiting."""
        decision = self.decide_at_once(write)
        return self.check_behind(decision.behind) if decision.behind else decision.verdict

    def decide_at_once(self, write: ProposedWrite) -> Decision:
        if write.impact.scratch:
            return Decision(Verdict("pass", "scratch"))
        remembered = self.remembered.verdict(write)
        # Before the sentinel, which an agent could type to get round a `never`.
        if remembered and remembered.outcome == "hold":
            return Decision(remembered)
        if skips.has_sentinel(write):
            return Decision(Verdict("skip", "skip_sentinel"))
        if skips.matches_skip_globs(write, self._settings.skip_globs):
            return Decision(Verdict("skip", "skip_glob"))
        question = self._question(write)
        if remembered:
            return self._decide_covered(question, remembered)
        if write.impact.consequential:
            return Decision(self.failover.judge(question))
        decision = self._decide_routine(question)
        return replace(decision, verdict=self._unless_accepted(decision.verdict, write))

    def check_behind(self, check: CheckBehind) -> Verdict:
        """The model's verdict on a write that went ahead. It reads nothing from the project."""
        verdict = self.failover.judge(replace(check.question, behind=True))
        if verdict.by_model:
            verdict = self._unless_accepted(verdict, check.question.write)
            if check.always:
                verdict = _unless_limited(check.always, verdict)
            in_doubt = verdict.flagged or verdict.outcome == "hold"
            return replace(verdict, behind=True, flagged=in_doubt)
        cause = verdict.rationale if verdict.score is None else "The model gave no answer."
        return _unchecked(cause).with_cost_of(verdict)

    def finish_at_once(self, decision: Decision) -> Verdict:
        """The verdict for a write that waits after all. A failed check still holds nothing."""
        if decision.behind is None:
            return decision.verdict
        verdict = self.check_behind(decision.behind)
        if verdict.reason == UNCHECKED:
            return verdict
        return replace(verdict, behind=False, flagged=verdict.flagged and verdict.outcome != "hold")

    def evaluate(self, write: ProposedWrite) -> Verdict:
        """The evaluator's verdict, with no skip rule before it."""
        return self.failover.judge(self._question(write))

    def note_success(self, call: Call, effect: Effect, conversation: Conversation) -> None:
        self._memory.note_success(conversation.turn_id, call, effect, self._clock())

    def note_proceed(self, verdict: Verdict, conversation: Conversation) -> None:
        """Routine writes aren't held again for this concern in this turn, but for a limit."""
        self._memory.accept(conversation.turn_id, verdict)

    def _question(self, write: ProposedWrite) -> Question:
        return Question(
            write, self._evidence_of(write), self._settings, self._env, self._session_id
        )

    def _decide_routine(self, question: Question) -> Decision:
        write = question.write
        if not self.failover.uses_model():
            spared = self._reason_not_to_wait(write) or self._reason_not_to_ask(write)
            if spared:
                return Decision(self.failover.judge_locally(question, spared))
            return Decision(self.failover.judge(question))
        if spared := self._reason_not_to_ask(write):
            return Decision(self.failover.judge_locally(question, spared))
        spared = self._reason_not_to_wait(write) or self._claim_a_wait(write)
        if spared is None:
            return Decision(self.failover.judge(question))
        local = self.failover.judge_locally(question, spared)
        is_doubted = local.outcome == "hold" or local.flagged
        if is_doubted and not self._memory.is_accepted(write.conversation.turn_id, local):
            return Decision(self.failover.judge(question))
        return self._go_ahead(CheckBehind(question), local)

    def _decide_covered(self, question: Question, always: Verdict) -> Decision:
        """An `always` covers no stated limit, and a model can read those that the rules can't."""
        has_model = self.failover.uses_model() and not self.failover.is_resting()
        # Any limit that is broken here is a house rule that the answer was given in spite of.
        if not has_model or question.evidence.broken_limits:
            return Decision(always)
        if question.write.impact.consequential:
            return Decision(_unless_limited(always, self.failover.judge(question)))
        if self._reason_not_to_ask(question.write):
            return Decision(always)
        return self._go_ahead(CheckBehind(question, always), always)

    def _go_ahead(self, check: CheckBehind, without_model: Verdict) -> Decision:
        review, write = self._settings.review, check.question.write
        if not review.behind:
            return Decision(without_model)
        most = review.max_checks_per_turn
        if self._memory.claim_check_behind(write.conversation.turn_id, write.call.id, most):
            return Decision(_unchecked("The model has not answered."), check)
        cause = f"The turn has used its {counted(most, 'check')} behind the agent"
        return Decision(replace(_unchecked(f"{cause} (review.max_checks_per_turn)."), behind=False))

    def _reason_not_to_ask(self, write: ProposedWrite) -> str | None:
        """Why a routine write is left to the local evaluator."""
        if skips.lacks_context(write.conversation, self._settings.min_context_chars):
            return "insufficient_context"
        if self.failover.uses_model() and self._tokens_spent():
            return "evaluator_budget_exhausted"
        return "circuit_open" if self.failover.is_resting() else None

    def _reason_not_to_wait(self, write: ProposedWrite) -> str | None:
        settings, conversation = self._settings, write.conversation
        since = self._clock() - settings.cooldown.seconds
        if self._memory.is_cooling(conversation.turn_id, write.effect, since):
            return "dir_plus_stem_cooldown"
        reads_replies = settings.skip_patterns.reply_to_question.enabled
        if reads_replies and skips.replies_to_question(conversation):
            return "reply_to_question_pattern"
        return None

    def _claim_a_wait(self, write: ProposedWrite) -> str | None:
        turn, budget = write.conversation.turn_id, self._settings.max_checks_per_turn
        is_claimed = self._memory.claim_model_check(turn, write.call.id, budget)
        return None if is_claimed else "turn_budget_exhausted"

    def _unless_accepted(self, verdict: Verdict, write: ProposedWrite) -> Verdict:
        turn = write.conversation.turn_id
        if verdict.outcome == "hold" and self._memory.is_accepted(turn, verdict):
            return replace(verdict, outcome="pass", reason="concern_accepted")
        return verdict


def _unless_limited(always: Verdict, verdict: Verdict) -> Verdict:
    is_limited = verdict.outcome == "hold" and verdict.breaks_limit
    return verdict if is_limited else always.with_cost_of(verdict)


def _unchecked(cause: str) -> Verdict:
    return Verdict("skip", UNCHECKED, rationale=cause, behind=True)
